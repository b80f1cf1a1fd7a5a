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
  - Choosing a function: index.md
  - tutorial.md
  - conventions.md
  - Which map loses least?:
      - deficiency.md
      - feature-maps.md
      - losses.md
      - gap-floors.md
      - bottleneck.md
      - comparing.md
      - reconstruction.md
      - scikit-learn.md
      - binning.md
      - reading.md
      - shipping.md
  - How well could any learner do?:
      - rate-distortion.md
      - constraints.md
      - capacity.md
      - minimax.md
  - How good are my features?:
      - assessment.md
      - modes.md
      - h-score.md
  - Reference:
      - command-line.md
      - files.md
      - methods.md
      - proofs.md
      - papers.md
      - performance.md
      - limits.md
      - extending.md
      - architecture.md
      - api.md
