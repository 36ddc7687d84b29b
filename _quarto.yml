format:
  html:
    theme: default
    toc: true
    html-math-method: mathml
    code-overflow: scroll
    highlight-style: github

website:
  page-navigation: true
  search: true
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - index.ipynb
      - section: Guides
        contents: "0*.ipynb"
      - section: Data
        contents: "1*.ipynb"
      - section: Models
        contents: "2*.ipynb"
      - section: Evaluation and training
        contents: "3*.ipynb"
      - section: Methods
        contents: "4*.ipynb"
      - section: AUDR
        contents: "5*.ipynb"
      - section: Task-free learning
        contents: "6*.ipynb"
      - section: Meta-continual learning
        contents: "7*.ipynb"
      - section: Experiments
        contents: "8*.ipynb"
      - section: Results and reference
        contents: "9*.ipynb"
