# Serial, because picklefix reads the project once per run and uses every core by itself.
- id: picklefix-check
  name: picklefix check
  description: Report code that stops a model, dataset or task from being saved.
  entry: picklefix check --force-exclude
  language: python
  types_or: [python, jupyter]
  files: (\.py|\.ipynb|(^|/)[^./]+)$
  require_serial: true
  minimum_pre_commit_version: "2.9.2"

- id: picklefix-fix
  name: picklefix fix
  description: Rewrite code that stops a model, dataset or task from being saved.
  entry: picklefix fix --force-exclude
  language: python
  types_or: [python, jupyter]
  files: (\.py|\.ipynb|(^|/)[^./]+)$
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
