"""Key bindings, which also feed the hints, the help and the command palette."""

from textual.binding import Binding, BindingType

Keys = list[BindingType]

_NAMES = {
    "escape": "esc",
    "backspace": "bksp",
    "delete": "del",
    "pageup": "pgup",
    "pagedown": "pgdn",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
}


def key(keys: str, action: str, hint: str = "", about: str = "") -> Binding:
    """A `hint` shows at the foot of the screen, and `about` in the help and the palette."""
    shown = " ".join(_NAMES.get(name, name) for name in keys.split(","))
    # With priority a key is acted on before the next is read, so typing ahead lands where it was meant to.
    return Binding(keys, action, hint, show=bool(hint), key_display=shown, priority=True, tooltip=about)


MOVES: Keys = [
    key("up,k", "move(-1)"),
    key("down,j", "move(1)"),
    key("pageup,ctrl+b", "page(-1)"),
    key("pagedown,ctrl+f", "page(1)"),
    key("home,g", "edge(-1)"),
    key("end,G", "edge(1)"),
]
