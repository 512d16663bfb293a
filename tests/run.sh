#!/usr/bin/env bash
# Install what the tests need, then run them. Arguments go to pytest.
#   PYTHON  the interpreter (python3)     QT  the binding, pyqt6 or pyside6 (pyqt6)
#   VENV    the environment to create or reuse (.venv-$QT)
set -euo pipefail
cd "$(dirname "$0")/.."
qt=${QT:-pyqt6}
venv=${VENV:-.venv-$qt}
python=${PYTHON:-python3}

display=()
if [[ $(uname) == Linux && -z ${DISPLAY:-} ]]; then
    display=(xvfb-run -a -s "-screen 0 1400x900x24")
fi

if command -v apt-get >/dev/null; then
    packages=(
        libgl1 libegl1 libglx-mesa0 libgl1-mesa-dri libglib2.0-0 libdbus-1-3 libfontconfig1
        libxkbcommon-x11-0 libx11-xcb1 fonts-dejavu-core
        libxcb-{cursor0,icccm4,image0,keysyms1,randr0,render-util0,shape0,xkb1}
    )
    if ((${#display[@]})); then packages+=(xvfb xauth); fi
    "$python" -c "import ensurepip" 2>/dev/null || packages+=(python3-venv)
    if ! plan=$(apt-get install --simulate --no-upgrade "${packages[@]}" 2>/dev/null) ||
        grep -q '^Inst' <<<"$plan"; then
        root=(env DEBIAN_FRONTEND=noninteractive)
        if ((EUID)); then root=(sudo "${root[@]}"); fi
        "${root[@]}" apt-get update -qq
        "${root[@]}" apt-get install -y -qq --no-install-recommends "${packages[@]}"
    fi
fi

[[ -x $venv/bin/python ]] || "$python" -m venv "$venv"
"$venv/bin/python" -m pip install --quiet --no-compile --editable ".[test,lint]" "napari[$qt]"
QT_API=$qt exec ${display[@]+"${display[@]}"} "$venv/bin/python" -m pytest --numprocesses 2 --dist worksteal "$@"
