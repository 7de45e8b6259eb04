"""The main job, for an installation without extras."""

import tempfile
from importlib import import_module, resources
from pathlib import Path

import numpy as np

import logreg

assert resources.files("logreg").joinpath("py.typed").is_file()

X, y = logreg.datasets.load(logreg.datasets.sample_path())
model = logreg.fit(X, y)
assert np.abs(logreg.gradient(model.theta, X, y)).max() < 1e-12
assert "intercept" in str(logreg.summary(model, X, y))
assert logreg.fit(X, y, optimizer=logreg.DecayingSGD()).cost < 1.02 * model.cost
with tempfile.TemporaryDirectory() as folder:
    model.save(Path(folder, "model.json"))
    assert (logreg.load(Path(folder, "model.json")).predict(X) == model.predict(X)).all()

X, y, theta = logreg.datasets.make_classification(200_000, 10)
assert np.abs(logreg.fit(X, y).theta - theta).max() < 0.1

for package, use in {
    "matplotlib": lambda: logreg.plot.cost(model),
    "scikit-learn": lambda: import_module("logreg.sklearn"),
    "pandas": lambda: logreg.summary(logreg.fit(X, y), X, y).to_frame(),
}.items():
    message = ""
    try:
        use()
    except ImportError as error:
        message = str(error)
    assert f"pip install {package}" in message, package

print("The installed package works.")
