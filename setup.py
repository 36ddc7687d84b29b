"""Build the package from the metadata in settings.ini."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]

setup(
    name=settings["lib_name"],
    version=settings["version"],
    description=settings["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    author=settings["author"],
    license=settings["license"],
    keywords=settings["keywords"].split(),
    python_requires=f">={settings['min_python']}",
    packages=find_packages(include=["audr", "audr.*"]),
    package_data={"audr": ["py.typed"], "audr.data": ["sample.npz", "SAMPLE_CREDITS.txt"]},
    install_requires=settings["requirements"].split(),
    extras_require={
        extra: settings[f"{extra}_requirements"].split()
        for extra in ("timm", "onnx", "tensorboard", "benchmark", "dev")
    },
    entry_points={
        "console_scripts": settings["console_scripts"].split(),
        "nbdev": ["audr=audr._modidx:d"],
    },
)
