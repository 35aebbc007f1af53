"""OpenTelemetry spans, in its conventions for generative AI. No prompt, reply, argument or result goes into one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from lodger.core.content import Call
from lodger.core.errors import UsageError
from lodger.core.events import Reply, ToolResult
from lodger.models.model import ModelError
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension, ModelRequest, NextModel, NextRun, NextTool
from lodger.runtime.tools import Wait

if TYPE_CHECKING:
    from opentelemetry.trace import Span, TracerProvider

_MISSING = "Telemetry needs OpenTelemetry. Run: pip install 'lodger[otel]'"
_PROVIDERS = {  # where the conventions' name is not ours
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex": "gcp.vertex_ai",
    "xai": "x_ai",
}


class Telemetry(Extension):
    """A span for each run of a session, and within it for each request and each call.

    provider: by default the program's own, as set with `opentelemetry.trace.set_tracer_provider`.
    """

    def __init__(self, provider: TracerProvider | None = None) -> None:
        try:
            from opentelemetry import trace
        except ImportError:
            raise UsageError(_MISSING) from None
        self._trace = trace
        self._tracer = trace.get_tracer("lodger", tracer_provider=provider)

    @classmethod
    @cache  # each has a thread, and the service makes an agent for each session
    def exporting(cls, endpoint: str | None = None) -> Telemetry:
        """Sends them over OTLP/HTTP: to this collector, or else as the usual `OTEL_` variables say."""
        try:
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.resources import OTELResourceDetector, Resource
            from opentelemetry.sdk.trace import TracerProvider
            from opentelemetry.sdk.trace.export import BatchSpanProcessor
        except ImportError:
            raise UsageError(_MISSING) from None
        resource = Resource.create({"service.name": "lodger"}).merge(OTELResourceDetector().detect())
        provider = TracerProvider(resource=resource)  # it sends what is left when the program ends
        url = endpoint and f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/traces"
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url)))
        return cls(provider)

    async def around_run(self, context: Context, proceed: NextRun) -> None:
        about = _about(context.model.name) | {"gen_ai.agent.name": "lodger"}
        with self._span(context, "invoke_agent", "lodger", about) as span:
            await proceed()
            span.set_attribute("lodger.status", context.state.status)
            if context.state.status == "failed":
                self._fail(span, "turn_failed")

    async def around_model(self, context: Context, request: ModelRequest, proceed: NextModel) -> Reply:
        about = _about(request.model.name) | {"lodger.purpose": request.purpose}
        with self._span(context, "chat", about["gen_ai.request.model"], about) as span:
            reply = await proceed(request)
            usage = reply.usage
            span.set_attributes(
                {
                    "gen_ai.response.model": _about(reply.model)["gen_ai.request.model"],
                    "gen_ai.response.finish_reasons": [_finish_reason(reply)],
                    "gen_ai.usage.input_tokens": usage.input,
                    "gen_ai.usage.output_tokens": usage.output,
                    "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
                    "gen_ai.usage.cache_creation.input_tokens": usage.cache_write,
                    **({} if usage.cost is None else {"lodger.cost": usage.cost}),
                }
            )
            return reply

    async def around_tool(self, context: Context, call: Call, proceed: NextTool) -> ToolResult | Wait:
        about = {"gen_ai.tool.name": call.name, "gen_ai.tool.call.id": call.id, "gen_ai.tool.type": "function"}
        with self._span(context, "execute_tool", call.name, about) as span:
            result = await proceed()
            if isinstance(result, ToolResult) and result.is_error:
                self._fail(span, "tool_error")
            return result

    @contextmanager
    def _span(self, context: Context, operation: str, subject: str, about: dict[str, str]) -> Iterator[Span]:
        """An error's message may quote the conversation, so only its kind is recorded."""
        with self._tracer.start_as_current_span(
            f"{operation} {subject}",
            kind=self._trace.SpanKind.CLIENT if operation == "chat" else self._trace.SpanKind.INTERNAL,
            attributes={"gen_ai.operation.name": operation, "gen_ai.conversation.id": context.session_id, **about},
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                yield span
            except Exception as error:
                self._fail(span, error.kind if isinstance(error, ModelError) else type(error).__name__)
                raise

    def _fail(self, span: Span, kind: str) -> None:
        span.set_attribute("error.type", kind)
        span.set_status(self._trace.StatusCode.ERROR)


def _finish_reason(reply: Reply) -> str:
    if reply.stop == "length":
        return "length"
    return "tool_call" if reply.calls else "stop"


def _about(model: str) -> dict[str, str]:
    provider, _, name = model.partition("/")
    return {"gen_ai.provider.name": _PROVIDERS.get(provider, provider), "gen_ai.request.model": name or model}
