site_name: lecam
site_description: Certified feature maps, deficiencies and rate-distortion bounds
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_root_toc_entry: false
            heading_level: 3
            members_order: alphabetical
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false
nav:
  - Start:
      - Choosing a function: index.md
      - tutorial.md
      - recipes.md
      - conventions.md
  - Find groups:
      - samples.md
      - feature-maps.md
      - shipping.md
  - Judge features or experiments:
      - deficiency.md
      - modes.md
  - Bound any learner:
      - rate-distortion.md
      - capacity.md
      - minimax.md
  - Check a result:
      - proofs.md
      - methods.md
      - papers.md
  - Look up:
      - command-line.md
      - api.md
      - limits.md
      - performance.md
      - architecture.md
