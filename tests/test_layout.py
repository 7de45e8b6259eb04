"""Imports run one way, no module reaches into another's private names, and shared arguments are stated once."""

import ast
import inspect
import pydoc
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import logreg
from logreg._options import DEFAULTS, PATH_DEFAULTS, Options, PathOptions

NAMED_TUPLE_METHODS = {"_replace", "_asdict", "_fields", "_field_defaults", "_make"}
# Dask's empty example of a collection, threadpoolctl's setter that works from any thread, and the caller's scope.
THIRD_PARTY_HOOKS = {"_meta", "_real_set_num_threads", "_getframe"}


def parsed(sources):
    """From each file's path to its text, to each module's name and tree. A package is `package.__init__`."""
    return {path.removesuffix(".py").replace("/", "."): ast.parse(text) for path, text in sources.items()}


@pytest.fixture(scope="module")
def library():
    folder = Path(logreg.__file__).parent
    return parsed(
        {path.relative_to(folder.parent).as_posix(): path.read_text("utf-8") for path in folder.rglob("*.py")}
    )


def module_named(name, modules):
    return next((candidate for candidate in (name, f"{name}.__init__") if candidate in modules), None)


def imports(module, modules):
    """(Module, name or None) for each of the library's own imports, in functions and under TYPE_CHECKING too."""
    for node in ast.walk(modules[module]):
        if isinstance(node, ast.Import):
            yield from ((source, None) for alias in node.names if (source := module_named(alias.name, modules)))
        elif isinstance(node, ast.ImportFrom):
            package = module.split(".")[: -node.level] if node.level else []
            origin = ".".join(package + ([node.module] if node.module else []))
            for alias in node.names:
                if submodule := module_named(f"{origin}.{alias.name}", modules):
                    yield submodule, None
                elif source := module_named(origin, modules):
                    yield source, alias.name


def import_cycle(modules):
    """The modules of one cycle, or none."""
    graph = {module: {source for source, _ in imports(module, modules)} for module in modules}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in NAMED_TUPLE_METHODS | THIRD_PARTY_HOOKS


def is_self(node):
    return ast.unparse(node) in ("self", "cls", "super()")


def own_members(tree):
    """What a module's classes define. Types are not traced: a name among these is taken to be the module's own."""
    members = set()
    for owner in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
        for statement in owner.body:
            if isinstance(statement, ast.FunctionDef):
                members.add(statement.name)
            elif isinstance(statement, ast.AnnAssign | ast.Assign):
                members |= {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        for node in ast.walk(owner):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and is_self(node.value):
                members.add(node.attr)
    return members


def members_used(tree):
    """Those of other objects than `self`, through which a subclass may use what it inherits."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and not is_self(node.value):
            yield node.attr
        elif isinstance(node, ast.keyword) and node.arg:
            yield node.arg
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "setattr", "hasattr"):
            target, name = node.args[:2]
            if isinstance(name, ast.Constant) and not is_self(target):
                yield name.value


def private_uses(modules):
    found = set()
    for module, tree in modules.items():
        names = {name for _, name in imports(module, modules) if name} | (set(members_used(tree)) - own_members(tree))
        found |= {f"{module}: {name}" for name in names if is_private(name)}
    return sorted(found)


def test_there_is_no_import_cycle(library):
    assert ("logreg._model", "Model") in imports("logreg._fit", library)
    assert import_cycle(library) == []


def test_no_module_uses_anothers_private_names(library):
    assert private_uses(library) == []


@pytest.mark.parametrize(
    "back",
    [
        "from ..a import A",
        "from .. import a",
        "from .. import A",
        "import p.a",
        "from p.a import A",
        "def late():\n    from ..a import A",
        "if TYPE_CHECKING:\n    from ..a import A",
    ],
)
def test_a_cycle_is_found_however_it_is_written(back):
    sources = {"p/__init__.py": "from .a import A", "p/a.py": "from .b import B", "p/b.py": "from .q.c import C"}
    assert not import_cycle(parsed(sources | {"p/q/c.py": ""}))
    assert {"p.a", "p.b", "p.q.c"} <= set(import_cycle(parsed(sources | {"p/q/c.py": back})))


@pytest.mark.parametrize(
    "use",
    [
        "from ._a import _secret",
        "from ._a import _secret as open_name",
        "from . import _a\n_a._secret",
        "model._secret",
        "model._secret = 1",
        "class B:\n    def read(self):\n        return self.model._secret",
        "replace(model, _secret=None)",
        "getattr(model, '_secret', None)",
    ],
)
def test_a_private_use_is_found_however_it_is_written(use):
    assert private_uses(parsed({"p/_a.py": "", "p/b.py": use})) == ["p.b: _secret"]


def test_a_module_may_use_its_own_private_names():
    source = "from . import _a\nclass B:\n    _secret: int\ndef read(b):\n    return b._secret, b._replace(), b.__doc__"
    assert private_uses(parsed({"p/_a.py": "", "p/b.py": source})) == []


@pytest.mark.parametrize(("kind", "defaults"), [(Options, DEFAULTS), (PathOptions, PATH_DEFAULTS)])
def test_every_shared_option_has_a_type_and_a_default(kind, defaults):
    assert kind.__annotations__.keys() == defaults.keys()


@pytest.mark.parametrize("call", [logreg.fit, logreg.path, logreg.fit_cv])
def test_help_shows_the_shared_options_with_their_defaults(call):
    shown = {name: parameter.default for name, parameter in inspect.signature(call).parameters.items()}
    assert shown.items() >= (DEFAULTS if call is logreg.fit else PATH_DEFAULTS).items()
    assert "options" not in shown
    assert "missing: str = 'error'" in pydoc.render_doc(call)


@pytest.mark.parametrize(
    ("name", "unknown"), [("fit", "weights"), ("fit", "min_ratio"), ("path", "l2"), ("fit_cv", "options")]
)
def test_an_unknown_keyword_is_refused_by_name(name, unknown):
    with pytest.raises(TypeError, match=rf"^{name}\(\) got an unexpected keyword argument '{unknown}'$"):
        getattr(logreg, name)([[0], [1]], [0, 1], intercept=True, **{unknown: 1})
