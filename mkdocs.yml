site_name: gameable
use_directory_urls: false
exclude_docs: "*.py"
nav:
  - Start: index.md
  - Reproduce a paper:
      - Tutorial: tutorial-research.md
      - The two papers: papers.md
      - The wider field: field.md
  - Build on the model:
      - model.md
      - Your own agents: extending.md
      - causes.md
      - groups.md
      - sweeps.md
      - Sensitivity: sensitivity.md
      - Policy search: policy.md
      - classifier.md
  - Audit a lender's model:
      - Tutorial: tutorial-audit.md
      - Exposure: exposure.md
      - Audits: audit.md
      - Files: files.md
      - tables.md
      - outcomes.md
      - Models: models.md
      - scorecards.md
  - Watch it afterwards:
      - Tutorial: tutorial-monitor.md
      - monitoring.md
      - calibration.md
  - Reference:
      - dashboard.md
      - parameters.md
      - scenarios.md
      - results.md
      - api.md
      - benchmarks.md
      - upgrading.md
      - architecture.md
theme:
  name: material
  font: false # the site asks no other machine for anything
  features: [navigation.sections, content.code.copy]
markdown_extensions: [tables, pymdownx.superfences, { toc: { permalink: true } }]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.typing]
          options:
            docstring_style: numpy
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            members_order: source
            separate_signature: true
