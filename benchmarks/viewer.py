"""The signal viewer on one recording of 100 channels and an hour at 10 Hz, in headless Chromium (Linux).

Targets: it opens within 1 s, and a zoom is drawn within 100 ms. An opening is from asking for the page to the first
drawn traces, on a server that has not yet read the file. CPU times are the server's and the browser's, and include the
spectrum that follows.
"""

import os
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

from harness import KR, environment, scratch, simulate_study
from playwright.sync_api import sync_playwright

from kr import Project
from kr.simulation.physiology import Scenario

SCENARIO = Scenario(effects={"1": 0.5, "2": 0.2}, long_channels=100, duration_s=3600, sampling_rate=10)
OPENINGS = 3
WATCH = "addEventListener('drawn', () => { window.drawnAt = performance.now() }, true)"
ZOOM = """key => new Promise(done => {
  const start = performance.now();
  addEventListener('drawn', () => done(performance.now() - start), { once: true, capture: true });
  document.querySelector(`[data-key="${key}"]`).click();
})"""


def server_cpu_s(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measured(page, cpu, action):
    """Milliseconds: by the page's clock, of the server's CPU, and of the browser's."""
    before = cpu()
    waited = action()
    page.wait_for_selector("#traces[aria-busy=false]")
    return waited, *(1000 * (now - then) for then, now in zip(before, cpu(), strict=True))


def show(name, costs):
    waited, server, browser = zip(*costs, strict=True)
    print(
        f"{name:34} {median(waited):5.0f} ms (most {max(waited):.0f}, of {len(costs)}); "
        f"CPU: server {median(server):.0f} ms (most {max(server):.0f}), browser {median(browser):.0f} ms"
    )


def visit(browser, url, pid):
    session, page = browser.new_browser_cdp_session(), browser.new_page(viewport={"width": 1400, "height": 1000})
    page.add_init_script(WATCH)

    def cpu():
        processes = session.send("SystemInfo.getProcessInfo")["processInfo"]
        return server_cpu_s(pid), sum(process["cpuTime"] for process in processes)

    def opening(name):
        page.goto(f"{url}/signals/view?recording={name}&rows=100000")
        return page.wait_for_function("() => window.drawnAt").json_value()

    page.goto(f"{url}/studies")
    names = [f"sub-{number + 1:03}" for number in range(OPENINGS)]
    show("open, all channels", [measured(page, cpu, lambda name=name: opening(name)) for name in names])
    for rows, label in (("100000", "all"), ("16", "16")):
        page.select_option("#rows", rows)
        page.wait_for_selector("#traces[aria-busy=false]")
        keys = "+" * 9 + "-" * 9  # down to 7 s, and back
        show(f"zoom, {label} channels", [measured(page, cpu, lambda key=key: page.evaluate(ZOOM, key)) for key in keys])


with scratch() as folder, sync_playwright() as playwright:
    store = Path(folder, "store")
    Project(store).add(simulate_study(folder, OPENINGS, SCENARIO))
    command = [*KR, "serve", "--port", "0", "--store", store]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            time.sleep(2)  # it builds its index
            quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
            visit(playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet), url, server.pid)
        finally:
            server.terminate()
