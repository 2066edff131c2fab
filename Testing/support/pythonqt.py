"""
Real Qt 5 objects that behave as they do in Slicer, whose binding is PythonQt and not PyQt.

Where PythonQt would only print a complaint, this also adds it to `problems`, so that a test can fail.
"""

import inspect
import re
import types
import weakref
from functools import cache

from PyQt5 import QtCore, QtGui, QtWidgets

problems = []
_timers = weakref.WeakSet()

_CLASSES = (
    "QCheckBox QComboBox QFormLayout QHBoxLayout QLabel QLineEdit QProgressBar QPushButton QTableWidget "
    "QScrollArea QSpinBox QTabWidget QTableWidgetItem QVBoxLayout QWidget"
)
_PYQT_ONLY = {"pyqtConfigure", "findChild", "findChildren", "exec"}
_SIGNAL_TYPES = {"bool": bool, "int": int, "QString": str}


class Wrapped:
    def __init__(self, target):
        object.__setattr__(self, "_target", target)

    def __getattr__(self, name):
        if name.startswith("_") or name in _PYQT_ONLY:
            raise AttributeError(f"PythonQt has no {name!r}")
        if _property(self._target, name).isValid():
            return _to_python(self._target.property(name))
        member = getattr(self._target, name)
        if isinstance(member, QtCore.pyqtBoundSignal):
            return types.SimpleNamespace(connect=lambda slot: member.connect(_as_slot(slot)))
        return lambda *arguments: _to_python(member(*map(_to_qt, arguments)))

    def __setattr__(self, name, value):
        if not _property(self._target, name).isWritable() or name == "singleShot":  # a static method hides that one
            raise AttributeError(f"{type(self._target).__name__} has no writable property {name!r}")
        if not self._target.setProperty(name, _to_qt(value)):
            raise AttributeError(f"{value!r} does not fit the property {name!r}")

    def connect(self, signature, slot, /):
        target = self._target
        if own := getattr(target, "_signals", {}).get(signature):
            getattr(target, own).connect(_as_slot(slot))
            return True
        if target.metaObject().indexOfSignal(signature) < 0:
            problems.append(f"{type(target).__name__} has no signal {signature}")
            return False
        name, *kinds = re.findall(r"\w+", signature)
        signal = getattr(target, name)
        if kinds:
            signal = signal[tuple(_SIGNAL_TYPES[kind] for kind in kinds)]
        signal.connect(_as_slot(slot, len(kinds)))
        return True


def real(wrapped):
    """The PyQt object, for a test that acts as the user."""
    return wrapped._target


def wrap_class(qt_class, **constants):
    def construct(self, *arguments):
        Wrapped.__init__(self, qt_class(*map(_to_qt, arguments)))

    return type(qt_class.__name__, (Wrapped,), {"__init__": construct, **constants})


class _Timer(QtCore.QTimer):
    def __init__(self):
        super().__init__()
        _timers.add(self)


def has_running_timer():
    return any(timer.isActive() for timer in _timers)


@cache
def make_qt_module():
    """Slicer's flat `qt`, with the classes that the panel has a use for."""
    qt = types.ModuleType("qt")
    for name in _CLASSES.split():
        qt_class = getattr(QtWidgets, name)
        setattr(qt, name, wrap_class(qt_class, **vars(_enums(qt_class))))
    for name in ("QColor", "QIcon", "QPixmap"):
        setattr(qt, name, wrap_class(getattr(QtGui, name)))
    for name in ("QAbstractItemView", "QFrame", "QHeaderView", "QSizePolicy"):
        setattr(qt, name, _enums(getattr(QtWidgets, name)))
    qt.QObject = object  # only the main window's event filter needs it, and there is no main window
    qt.QTimer = wrap_class(_Timer)
    qt.Qt = _enums(QtCore.Qt)
    qt.QUrl = types.SimpleNamespace(fromLocalFile=lambda path, /: Wrapped(QtCore.QUrl.fromLocalFile(_to_qt(path))))
    return qt


def _enums(qt_class):
    return types.SimpleNamespace(**{name: value for name, value in vars(qt_class).items() if isinstance(value, int)})


def _property(target, name):
    if not isinstance(target, QtCore.QObject):
        return QtCore.QMetaProperty()
    meta = target.metaObject()
    return meta.property(meta.indexOfProperty(name))


def _to_qt(value):
    if isinstance(value, Wrapped):
        return real(value)
    if type(value) in (list, tuple):
        return [_to_qt(each) for each in value]
    is_qt_enum = isinstance(value, int) and type(value).__module__.startswith("PyQt5")
    if value is None or type(value) in (bool, int, float, str) or is_qt_enum or hasattr(value, "GetClassName"):
        return value
    raise TypeError(f"PythonQt is not known to take a {type(value).__name__}")


def _to_python(value):
    if isinstance(value, QtCore.QObject | QtGui.QFont):
        return Wrapped(value)
    return tuple(value) if isinstance(value, list) else value


def _as_slot(function, signal_arguments=None):
    """A plain function gets as many arguments as it has parameters, with or without defaults. Others get all."""
    room = None
    if inspect.isfunction(function) or inspect.ismethod(function):
        code = function.__code__
        if not code.co_flags & inspect.CO_VARARGS:
            room = code.co_argcount - inspect.ismethod(function)

    def slot(*arguments):
        try:
            function(*map(_to_python, arguments[:signal_arguments][:room]))
        except Exception as error:
            problems.append(error)

    return slot
