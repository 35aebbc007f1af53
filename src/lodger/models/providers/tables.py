"""The `[providers]` tables of the settings. None stands for what a table leaves out."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from lodger.models.model import Price
from lodger.models.quirks import Quirks

T = TypeVar("T", bound=Struct)
Api = Literal["openai-chat", "openai-responses", "anthropic", "gemini", "bedrock"]
Server = Literal["ollama", "lmstudio", "llamacpp", "vllm"]

_Tokens = Annotated[int, Meta(gt=0)]
_Seconds = Annotated[float, Meta(gt=0)]
_Variable = Annotated[str, Meta(pattern=r"^\w*$")]  # so that a key pasted here by mistake is not quoted as a name
_Headers = dict[Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]+\Z")], str]


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[providers.NAME.models.MODEL]` table. Each field is the client's argument or `ModelProfile`'s of that name."""

    context_window: _Tokens | None = None  # tokens. The catalogue's outranks the default
    price: Price | None = None  # USD per million tokens, if not the catalogue's
    # The longest reply. It is lowered to what the window leaves, or to a limit that the host names.
    max_tokens: _Tokens | None = None
    options: dict[str, Any] | None = None  # more fields for each request, such as `{ temperature = 0.2 }`
    headers: _Headers | None = None  # more for each request
    quirks: Quirks | None = None  # they outrank its provider's and the catalogue's
    # Seconds until the first text, reasoning or call. Keep-alive signals don't count.
    first_token_timeout: _Seconds | None = None
    idle_timeout: _Seconds | None = None  # seconds of silence allowed after that
    instructions: str | None = None  # more for its system prompt
    edit_format: Literal["replace", "patch"] | None = None  # GPT-4.1, GPT-5 and later, and Codex get `patch` by default
    without_tools: tuple[str, ...] | None = None  # those that it is not given


class Provider(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[providers.NAME]` table. Under a built-in provider's name, it changes only the fields that it gives."""

    base_url: str | None = None  # its address, in which `{NAME}` stands for that variable
    # The key's variable, or "" for none. Of several, one serves until it is refused.
    api_key_env: _Variable | tuple[_Variable, ...] | None = None
    default_model: str | None = None  # what `setup` and `/model` offer
    api: Api | None = None  # its protocol, if not `openai-chat`
    quirks: Quirks | None = None  # how its models depart from the protocol
    headers: _Headers | None = None  # more for each request. They are not masked, so they are no place for a key
    # Whose to use when no key is set. Bedrock's protocol implies `aws`.
    credentials: Literal["aws", "google"] | None = None
    server: Server | None = None  # a local one: it is free, may need no key, and is asked for its windows
    sign_in: str | None = None  # the path of a page, on the host of `base_url`, that grants keys as OpenRouter's does
    models: dict[str, ModelSettings] | None = None  # one of its models

    @property
    def key_variables(self) -> list[str]:
        names = [self.api_key_env] if isinstance(self.api_key_env, str) else self.api_key_env or ()
        return [name for name in names if name]

    @property
    def cloud(self) -> str | None:
        return self.credentials or ("aws" if self.api == "bedrock" else None)

    @property
    def needs_key(self) -> bool:
        return bool(self.key_variables) and not (self.cloud or self.server)

    def keys(self, variables: Mapping[str, str]) -> list[str]:
        return [key for name in self.key_variables if (key := variables.get(name, "").strip())]


def given(table: Struct) -> dict[str, Any]:
    return {field: value for field, value in asdict(table).items() if value is not None}


def overlaid(base: T, *tables: T | None) -> T:
    """Each table outranks those before it."""
    return replace(base, **{field: value for table in tables if table for field, value in given(table).items()})
