"""One run of a script.

Nothing of the interpreter is stored. After a question or a crash the script runs again from its first line, and the
calls that had finished give their logged results at once. So its clock and its random numbers are the same each time.
"""

from typing import Any

from pydantic_monty import MontyError, MontyRuntimeError, MontySyntaxError

from lodger.core.content import Text
from lodger.core.events import ToolResult
from lodger.extensions.permissions.outward import RESULTS
from lodger.extensions.scripts import Limits
from lodger.extensions.scripts.arguments import named
from lodger.extensions.scripts.interpreter import Outcome, interpret
from lodger.extensions.scripts.printout import Printout
from lodger.runtime.context import Context
from lodger.runtime.tools import ToolError, Wait


class _WaitingError(Exception):
    def __init__(self, wait: Wait) -> None:
        self.wait = wait


class Run:
    def __init__(self, context: Context, limits: Limits) -> None:
        self._context = context
        self._limits = limits
        self._printout = Printout(context.progress)
        self._results: list[ToolResult] = []

    async def of(self, code: str) -> ToolResult | Wait:
        round = self._context.state.round
        assert round
        self._expect_silence()
        try:
            await interpret(code, self._limits, round.reply.time, self._call, self._printout.add)
        except _WaitingError as waiting:
            return waiting.wait
        except (MontyRuntimeError, MontySyntaxError) as error:
            return self._report(error.display())
        except (MontyError, ToolError) as error:
            return self._report(f"Error: {error}")
        return self._report()

    async def _call(self, name: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Outcome:
        try:
            arguments = named(self._context, name, positional, keywords)
        except (NameError, TypeError) as error:
            return {"exception": error}
        if len(self._results) == self._limits.calls:
            raise ToolError(f"A script may make {self._limits.calls:,} calls, so it was stopped before the next.")
        if isinstance(result := await self._context.use(name, arguments), Wait):
            raise _WaitingError(result)
        self._results.append(result)
        self._expect_silence()
        text = "\n\n".join(
            part.text if isinstance(part, Text) else f"[{part.media_type}: a script can't show it]"
            for part in result.parts
        )
        return {"exception": RuntimeError(text)} if result.is_error else {"return_value": text}

    def _expect_silence(self) -> None:
        self._context.expect_silence(2 * self._limits.seconds)  # computing, and sleeping

    def _report(self, failure: str = "") -> ToolResult:
        lines = [self._printout.text, failure]
        if failure and (done := sum(not each.is_error for each in self._results)):
            lines.append(f"{done:,} of its calls had succeeded. Running it again would repeat them.")
        found = [address for each in self._results for address in each.details.get(RESULTS, ())]
        text = "\n".join(filter(None, lines)) or "The script printed nothing."
        return ToolResult.of(text, is_error=bool(failure), details={RESULTS: found} if found else {})
