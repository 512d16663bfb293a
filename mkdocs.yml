site_name: napari-sparse-denoise
site_description: Denoise microscopy and medical images, with no clean reference, GPU or tuning
strict: true
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey }

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            members_order: source

nav:
  - Overview: index.md
  - tutorial.md
  - By job:
      - stack.md
      - series.md
      - spots.md
      - medical.md
      - experiment.md
  - Guides:
      - viewer.md
      - choosing.md
      - noise.md
      - checking.md
      - records.md
      - files.md
      - formats.md
      - models.md
      - large.md
      - python.md
  - Methods:
      - methods/auto.md
      - methods/network.md
      - methods/low_rank.md
      - methods/series.md
      - methods/ksvd.md
      - methods/ksvd_tv.md
      - methods/ddtf.md
      - methods/lssc.md
      - methods/ncsr.md
      - methods/kpca.md
      - methods/svr_median.md
      - explorer.md
  - Reference:
      - api.md
      - commands.md
      - benchmarks.md
      - changelog.md
  - For maintainers:
      - architecture.md
      - maintaining.md
