"""JupyterLab, for `make lab` and `make label`. It takes JupyterLab's own arguments.

A labelling notebook that holds no code of the user's is run first, so that it opens with its widget live.
"""

import os
import sys
from pathlib import Path
from typing import Any

import nbformat
from jupyter_server.serverapp import ServerApp
from jupyterlab.labapp import LabApp

from support.label_copy import is_plain, save

OUTPUTS = ("stream", "display_data", "execute_result", "error")


async def run(server: ServerApp, path: Path) -> None:
    """Run the notebook in the kernel that the browser will join, and store its outputs."""
    notebook = nbformat.read(path, as_version=4)
    if not is_plain(notebook):
        return
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell in cells:  # only what this run shows is to be trusted, even if it stops early
        cell.update(outputs=[], execution_count=None)
    session = await server.session_manager.create_session(path.name, path.name, "notebook", "python3")
    client: Any = server.kernel_manager.get_kernel(session["kernel"]["id"]).client()
    client.start_channels()
    try:
        await client.wait_for_ready()
        for cell in cells:
            messages: list[dict[str, Any]] = []
            reply = await client.execute_interactive(cell.source, output_hook=messages.append)
            cell.outputs = [nbformat.v4.output_from_msg(m) for m in messages if m["msg_type"] in OUTPUTS]
            cell.execution_count = reply["content"]["execution_count"]
            if reply["content"]["status"] != "ok":
                break
    finally:
        client.stop_channels()
    save(notebook, path)
    server.contents_manager.notary.sign(notebook)  # JupyterLab shows widgets only in a trusted notebook


def main() -> None:
    server = LabApp.initialize_server(sys.argv[1:])
    if not server.allow_root and hasattr(os, "geteuid") and os.geteuid() == 0:
        sys.exit("JupyterLab does not run as root unless you say so. Add ALLOW_ROOT=1 to the command.")
    if server.file_to_run:
        server.io_loop.run_sync(lambda: run(server, Path(server.file_to_run)))
    server.start()


if __name__ == "__main__":
    main()
