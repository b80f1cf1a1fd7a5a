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
      - conventions.md
  - Compress a distribution:
      - feature-maps.md
      - losses.md
      - gap-floors.md
      - bottleneck.md
      - reconstruction.md
  - Group your data:
      - files.md
      - scikit-learn.md
      - binning.md
      - sampling.md
      - reading.md
      - shipping.md
  - Judge features or experiments:
      - deficiency.md
      - comparing.md
      - assessment.md
      - modes.md
      - h-score.md
  - Bound any learner:
      - rate-distortion.md
      - constraints.md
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
  - Extend lecam:
      - extending.md
      - architecture.md
