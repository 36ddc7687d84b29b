"""Check that every link and picture of the built site leads to a file and an anchor in it."""

import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.anchors, self.links = {""}, set()
        self.feed(file.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        for name, value in attributes:
            if name == "id":
                self.anchors.add(value)
            elif name in ("href", "src") and value:
                self.links.add(value)


def broken(site):
    pages = {file: Page(file) for file in site.resolve().glob("*.html")}
    assert pages, f"{site} has no pages"
    for file, page in pages.items():
        for link in sorted(page.links):
            scheme, host, path, _, anchor = urlsplit(link)
            if scheme or host:
                continue
            target = (file.parent / unquote(path).lstrip("/")).resolve() if path else file
            unrendered = target.suffix == ".ipynb"
            lost = target in pages and unquote(anchor) not in pages[target].anchors
            if unrendered or lost or not target.exists():
                yield f"{file.name}: broken link to {link}"


if __name__ == "__main__":
    sys.exit("\n".join(broken(Path(sys.argv[1]))) or 0)
