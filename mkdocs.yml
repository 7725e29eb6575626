site_name: gameable
use_directory_urls: false
exclude_docs: "*.py"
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
