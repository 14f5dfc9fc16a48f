"""An HTML page as a PDF, printed by the browser that also draws exported figures."""

import asyncio
import base64
from typing import Any

from hierviz.errors import InputError
from hierviz.plots.export import offline_chromium

_MOST_SECONDS = 300
_WHEN_DRAWN = """new Promise((resolve) => {
  const wait = () => (window.drawn ? resolve(window.drawn.then(() => true)) : setTimeout(wait, 50));
  wait();
})"""
_A4_INCHES = {"paperWidth": 210 / 25.4, "paperHeight": 297 / 25.4}
_PRINTING = {**_A4_INCHES, "printBackground": True, "generateDocumentOutline": True}


def print_pdf(html: str) -> bytes:
    """On A4. The page must set `window.drawn` to a promise of its figures."""
    from choreographer.errors import (
        BrowserClosedError,
        BrowserFailedError,
        ChannelClosedError,
        ChromeNotFoundError,
    )

    try:
        return asyncio.run(asyncio.wait_for(_print(html), _MOST_SECONDS))
    except (ChromeNotFoundError, BrowserFailedError) as error:
        raise InputError(
            "A PDF needs Chrome, Chromium or Edge on the computer that runs hierviz, and none "
            "could be started. Install one, or set BROWSER_PATH to it. Or make the HTML report, "
            "and print that from your own browser."
        ) from error
    except (TimeoutError, BrowserClosedError, ChannelClosedError) as error:
        raise _unprinted("it closed or took too long") from error


async def _print(html: str) -> bytes:
    from choreographer import Browser

    async with Browser(browser_cls=offline_chromium()) as browser:
        tab = await browser.create_tab("about:blank")

        async def ask(command: str, **parameters: object) -> Any:
            answer = await tab.send_command(command, parameters)
            if "error" in answer or "exceptionDetails" in answer["result"]:
                raise _unprinted(f"{command} failed")
            return answer["result"]

        # Handed over directly, so that no copy of the page is left in a temporary folder.
        frame = (await ask("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        await ask("Page.setDocumentContent", frameId=frame, html=html)
        await ask("Runtime.evaluate", expression=_WHEN_DRAWN, awaitPromise=True)
        return base64.b64decode((await ask("Page.printToPDF", **_PRINTING))["data"])


def _unprinted(cause: str) -> InputError:
    return InputError(
        f"The browser could not print the PDF: {cause}. Try again, or make the HTML report and "
        "print that from your own browser."
    )
