import re
import sys
from importlib import import_module
from pathlib import Path

MODULES = sorted(Path(__file__).parent.glob("[a-z]*.py"))
NAMES = [path.stem for path in MODULES if re.search(r"^def main\(", path.read_text(), re.MULTILINE)]

if __name__ == "__main__":
    chosen, sys.argv[1:] = sys.argv[1:] or NAMES, []
    if set(chosen) - set(NAMES):
        sys.exit(f"Choose from: {', '.join(NAMES)}")
    for name in chosen:
        print(f"\n== {name}", flush=True)
        import_module(f"{__package__}.{name}").main()
