"""Names the hardware and the software of a run."""

import os
import platform
import re
import textwrap
from pathlib import Path

from .bench import Bench
from .measure import output, rust_release

CRATES = ("bumpalo", "bump-scope", "talc", "rlsf", "linked_list_allocator", "libmimalloc-sys")


def describe(bench: Bench) -> None:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    cpu = dict(re.findall(r"^(\w[\w ]*?)\s*: (.*)$", cpuinfo, re.MULTILINE))
    hardware = [cpu.get("model name", "unnamed CPU"), platform.machine(), f"{os.cpu_count()} cores"]
    hardware[1:1] = [f"{key} {cpu[key]}" for key in ("cpu family", "model") if key in cpu]
    if "hypervisor" in cpu.get("flags", ""):
        hardware.append("in a virtual machine")

    tools = [f"rustc {rust_release()}",
             "gcc " + output("gcc", "-dumpfullversion").strip(),
             output("valgrind", "--version").strip().replace("-", " "),
             " ".join(platform.libc_ver())]
    locked = dict(re.findall(r'name = "(.*)"\nversion = "(.*)"', Path("Cargo.lock").read_text()))
    peers = [bench.postgres.version] if bench.postgres else []
    peers += [f"{crate} {locked[crate]}" for crate in CRATES]
    for name, library in ("talloc", "talloc"), ("APR", "apr-1"):
        version = output("pkg-config", "--modversion", library).strip()
        peers.append(f"{name} {version}")

    lines = {"Hardware": hardware, "Tools": tools, "Peers": peers}
    bench.report.text("machine", "\n".join(
        textwrap.fill(f"- {name}: {', '.join(items)}.", 100, subsequent_indent="  ",
                      break_on_hyphens=False)
        for name, items in lines.items()))
