"""Objects that pickle saves without complaint, and cannot load as they were."""
