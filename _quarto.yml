format:
  html:
    theme: default
    toc: true
    html-math-method: mathml
    code-overflow: scroll
    highlight-style: github
    grid:
      sidebar-width: 280px
      body-width: 920px # a line of code is up to 100 characters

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
      - section: "1. Data"
        contents: "1*.ipynb"
      - section: "2. Models"
        contents: "2*.ipynb"
      - section: "3. Evaluation and training"
        contents: "3*.ipynb"
      - section: "4. Methods"
        contents: "4*.ipynb"
      - section: "5. AUDR"
        contents: "5*.ipynb"
      - section: "6. Task-free learning"
        contents: "6*.ipynb"
      - section: "7. Meta-continual learning"
        contents: "7*.ipynb"
      - section: "8. Experiments"
        contents: "8*.ipynb"
      - section: "9. Results and reference"
        contents: "9*.ipynb"
