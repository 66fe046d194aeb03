site_name: nisure
site_description: Trustworthy statistics for machine learning on brain images
site_dir: dist/manual
use_directory_urls: false
strict: true
exclude_docs: "*.py"
theme:
  name: readthedocs
  highlightjs: false  # it would load from the network
extra_css: [manual.css]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}  # types are in the signatures
            docstring_section_style: list
            filters: ["!^_", "!^write_files$"]
            heading_level: 3
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Walk-throughs:
      - Decoding: walkthroughs/decoding.md
      - Power: walkthroughs/power.md
      - Anomaly detection: walkthroughs/anomalies.md
      - coming-from.md
  - Decoding: [decode.md, searchlight.md, normality.md]
  - Power: [power.md, generators.md, power-paper.md]
  - Anomaly detection: [change.md, detect.md, selective.md]
  - Reference: [inputs.md, outputs.md, parallel.md, api.md]
  - Background: [methods.md, validation.md, benchmarks.md, architecture.md]
