"""JupyterLab, for `make lab` and `make label`.

A labelling notebook that holds no code of the user's is run first, so that it opens with its widget live.
"""

import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
import zmq
from jupyter_server.serverapp import ServerApp
from jupyterlab.labapp import LabApp

from support.execution import KERNEL
from support.label_copy import is_plain, save

OUTPUTS = ("stream", "display_data", "execute_result", "error")
PRINT_NOTICES = "for notice in _.overview.get('notices', []): print(notice['text'], flush=True)"


async def run(server: ServerApp, path: Path) -> None:
    """Run the notebook in the kernel that the browser will join. Store its outputs and print its notices."""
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
                print(f"The notebook stopped: {reply['content'].get('evalue')}", flush=True)
                break
        else:  # `_` is the last cell's value, the widget
            await client.execute_interactive(PRINT_NOTICES, store_history=False)
    finally:
        client.stop_channels()
    save(notebook, path)
    server.contents_manager.notary.sign(notebook)  # JupyterLab shows widgets only in a trusted notebook


def keep_kernel_metadata(model: dict[str, Any], **_: Any) -> None:
    """Before a save, undo what the kernel wrote of itself, so that git sees no change in a notebook."""
    metadata = model["content"].get("metadata", {}) if model["type"] == "notebook" else {}
    if metadata.get("kernelspec", {}).get("name") == KERNEL["kernelspec"]["name"]:
        metadata.update(KERNEL)


def serve(arguments: list[str], notebook: Path | None = None) -> None:
    """Run JupyterLab with its own arguments until it is stopped. Every address it prints opens `notebook`."""
    if notebook is not None:
        # The single-document mode gives the widget the whole window, and restores no one else's tabs.
        address = f"/doc/tree/{quote(notebook.name)}"
        arguments = [*arguments, f"--ServerApp.root_dir={notebook.parent}", f"--LabApp.default_url={address}"]
    encrypted = ["--MappingKernelManager.transport_encryption=auto"] * zmq.has("curve")  # or kernels warn
    server = LabApp.initialize_server([*encrypted, *arguments])
    if not server.allow_root and hasattr(os, "geteuid") and os.geteuid() == 0:
        sys.exit("JupyterLab does not run as root unless you say so. Add ALLOW_ROOT=1 to the command.")
    server.contents_manager.register_pre_save_hook(keep_kernel_metadata)
    if notebook is not None:
        server.io_loop.run_sync(lambda: run(server, notebook))
    server.start()
