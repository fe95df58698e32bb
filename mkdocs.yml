site_name: farfold
site_dir: build-site
hooks: [scripts/site_pages.py]
watch: [README.md, CHANGELOG.md, bindings/python/farfold, examples, include]
exclude_docs: Doxyfile
extra_css: [site.css]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [bindings/python]
          options:
            allow_inspection: false
            heading_level: 1
            inherited_members: true
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

validation:
  omitted_files: warn
  unrecognized_links: warn
  absolute_links: warn
  anchors: warn
not_in_nav: |
  /source/
  /licence.md

nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
      - examples.md
      - building.md
      - Switching: switching.md
      - changelog.md
  - Languages: [cpp.md, c.md, fortran.md, python.md]
  - The FMM:
      - fmm.md
      - kernels.md
      - accuracy.md
      - periodic.md
      - short-waves.md
      - simulations.md
      - Derivatives: derivatives.md
      - batches.md
      - Across ranks: distributed-fmm.md
  - M2L:
      - m2l.md
      - operators.md
      - interactions.md
      - swap-in.md
      - Across ranks: mpi.md
  - Reference:
      - conventions.md
      - errors.md
      - Limits: limits.md
      - bench.md
      - performance.md
      - C++ headers: headers/namespacefarfold.html
      - C headers: headers/farfold_8h.html
      - Python:
          - farfold: api/farfold.md
          - farfold.mpi: api/farfold.mpi.md
          - farfold.fmm3d: api/farfold.fmm3d.md
          - farfold.exafmm: api/farfold.exafmm.md
          - farfold.ase: api/farfold.ase.md
  - Inside:
      - architecture.md
      - method.md
      - On the CPU: cpu.md
      - fmm-method.md
      - references.md
