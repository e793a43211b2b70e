"""Frozen data: findings, plans and settings."""
