site_name: learning-dynamics
site_description: What a learner learns first, and how fast
site_dir: out/site
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/hooks.py]
validation:
  omitted_files: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
extra_css: [site.css]

plugins:
  - search: { separator: '[\s\-.,()=]+' }
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/shared_descriptions.py]
            docstring_style: numpy
            docstring_section_style: list
            # Types are in the signatures, and not in the docstrings.
            docstring_options: { warnings: false }
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            show_signature_annotations: true
            line_length: 90
            members_order: source
            merge_init_into_class: true
            filters: ["!^_"]

markdown_extensions:
  - tables
  - toc: { permalink: true, toc_depth: 2 }
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: { base_path: [.], check_paths: true }

nav:
  - Home: index.md
  - Tutorials:
      - For theorists: tutorial-theory.md
      - For cognitive scientists: tutorial-people.md
      - For vision researchers: tutorial-vision.md
  - Networks:
      - Tasks and simulation: simulation.md
      - Exact theory: theory.md
  - People:
      - Trials and analyses: people.md
      - Learners: learners.md
      - Fitting and power: fitting.md
  - Vision:
      - Probing: probing.md
      - Training: training.md
      - From theory to shape bias: shape-bias.md
  - Results:
      - Figures: figures.md
      - Files, the schema and limits: files.md
      - Clusters: cluster.md
  - Evidence:
      - Gallery: gallery.md
      - Benchmarks: benchmarks.md
      - Validation:
          - Data and method: validation/index.md
          - Networks: validation/networks.md
          - People: validation/people.md
          - Probing: validation/probing.md
          - Training: validation/training.md
  - API reference:
      - Overview: api/index.md
      - api/tasks.md
      - api/networks.md
      - api/theory.md
      - api/testing.md
      - api/people.md
      - api/learners.md
      - api/fitting.md
      - api/probing.md
      - api/training.md
      - api/studies.md
      - api/figures.md
      - api/files.md
