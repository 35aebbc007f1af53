"""Pictures and voice."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

if TYPE_CHECKING:
    from lodger.profile.profile import Profile
    from lodger.runtime.extension import Extension

Replies = Literal["never", "spoken", "always"]
_Dollars = Annotated[float, Meta(ge=0, lt=1e9)]


class PictureSettings(Struct, frozen=True, forbid_unknown_fields=True):
    vision: str | None = None  # any model that can see
    # Patterns for the models that get words in place of pictures. `vision` never does.
    text_only: tuple[str, ...] = ("*",)
    draw: str | None = None  # `PROVIDER/NAME`, behind OpenAI's images API or Gemini's API
    draw_price: _Dollars | None = None  # USD for a picture. Caps need it


class VoiceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    listen: str | None = None  # the model that transcribes
    speak: str | None = None  # the model that reads aloud
    # Of what it hears. Set it if Whisper hears no speech where there is some.
    language: Annotated[str, Meta(pattern="^[a-z]{2,3}$")] | None = None
    speaker: str = "alloy"  # a provider's name for its voice
    max_minutes: Annotated[float, Meta(gt=0, le=60)] = 10  # the longest recording
    listen_price: _Dollars | None = None  # a provider's USD for a minute. Caps need it
    speak_price: _Dollars | None = None  # a provider's USD for 1,000 characters. Caps need it
    replies: Replies = "spoken"  # when a chat's also come as voice notes, until `/voice` says otherwise


def extensions(profile: Profile) -> list[object]:
    """One that lacks a key or a program loses that tool, and stays to say so when a picture or a recording comes."""
    chosen = _chosen(profile)
    for each in chosen:
        from lodger.extensions.media.file_tool import hide_unusable

        hide_unusable(each)
    return [*chosen]


def problems(profile: Profile) -> dict[str, str | None]:
    """For each model that the settings choose, what it lacks."""
    from lodger.extensions.media.file_tool import problem_of

    return {model.name: problem_of(model) for each in _chosen(profile) for model in each.models}


def _chosen(profile: Profile) -> list[Extension]:
    pictures, voice = profile.settings.pictures, profile.settings.voice
    chosen: list[Extension] = []
    reach: dict[str, Any] = {"providers": profile.settings.providers, "variables": profile.variables}
    if pictures.vision or pictures.draw:
        from lodger.extensions import Pictures

        options = asdict(pictures) | reach
        options["vision"] = pictures.vision and profile.model(pictures.vision)  # one for all of a service
        chosen.append(Pictures(**options))
    if voice.listen or voice.speak:
        from lodger.extensions import Voice

        chosen.append(Voice(**{key: value for key, value in asdict(voice).items() if key != "replies"} | reach))
    return chosen
