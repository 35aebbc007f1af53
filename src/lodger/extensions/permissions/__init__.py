"""One policy for every call. A tool says what a call needs, and each need is ruled on by itself."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from lodger.core.content import Call
from lodger.core.errors import UsageError, did_you_mean
from lodger.core.globs import matches
from lodger.extensions.permissions.needs import Site, needs_of
from lodger.extensions.permissions.rules import KINDS, Rule, parse_rules
from lodger.models.model import Model
from lodger.runtime.context import Context
from lodger.runtime.extension import Ask, Deny, Extension, Need
from lodger.runtime.grants import Grants
from lodger.runtime.hooks import joined, strictest
from lodger.runtime.tools import Tool


class Ruling(Struct, frozen=True):
    need: Need
    verdict: Ask | Deny | None
    by: str = "default"  # or "floor", "deny", "grant", "ask" or "allow"
    rule: str = ""


class Permissions(Extension):
    """Rules such as `bash(git push*)`. In order, these decide: `deny`, what a person granted, `ask`, `allow`.

    reviewer: a model that may approve or deny a flagged command in the person's place.
    after_outside: whether sending, scheduling and learning ask a person once a session has read outside content.
    """

    binds_subagents = True

    def __init__(
        self,
        *,
        deny: Iterable[str] = (),
        ask: Iterable[str] = (),
        allow: Iterable[str] = (),
        reviewer: Model | None = None,
        after_outside: Literal["ask", "allow"] = "ask",
    ) -> None:
        if after_outside not in ("ask", "allow"):
            raise UsageError(f'after_outside is "ask" or "allow", not {after_outside!r}.')
        if not isinstance(reviewer, Model | None):
            raise UsageError(f"The reviewer must be a lodger.models.Model, not {reviewer!r}.")
        self._deny, self._ask, self._allow = parse_rules(deny), parse_rules(ask), parse_rules(allow)
        self._reviewer = reviewer
        self.heeds_outside = after_outside == "ask"
        self.models = [reviewer] if reviewer else []

    def on_tools(self, tools: Mapping[str, Tool]) -> None:
        """A rule that can match nothing would leave its author thinking that they are safe."""
        known = [*tools, *KINDS]
        for rule in (*self._deny, *self._ask, *self._allow):
            if "__" in rule.name and not rule.pattern:  # such a tool appears only later, as a skill's does
                continue
            if not any(matches(rule.name, name) for name in known):
                hint = did_you_mean(rule.name.lower(), known) or f" There are: {', '.join(dict.fromkeys(known))}."
                raise UsageError(f"The rule {rule.text} names no tool.{hint}")
            if rule.pattern and rule.name not in KINDS and not (rule.name in tools and tools[rule.name].needs):
                raise UsageError(f"The rule {rule.text} has a pattern, but {rule.name} can only be named as a whole.")

    async def gate(self, context: Context, call: Call) -> Ask | Deny | None:
        assert context.tool
        needs = await needs_of(context.tool, context, call.arguments)
        if not (context.has_read_outside and self.heeds_outside):
            needs = [replace(need, default=None) if need.kind == "send" else need for need in needs]
        rulings = [self.rule_on(call.name, need) for need in needs]
        if any(isinstance(each.verdict, Ask) for each in rulings):  # only then is the store worth a visit
            grants, for_now = await _grants(context), _approved_in_turn(context)
            rulings = [self.rule_on(call.name, each, grants + for_now if each.lasts_turn else grants) for each in needs]
        verdict = verdict_of(rulings)
        if isinstance(verdict, Ask) and self._reviewer and all(map(_is_reviewable, rulings)):
            return await _reviewed(context, self._reviewer, call, verdict)
        return verdict

    def rule_on(self, tool: str, need: Need, grants: Collection[str] = ()) -> Ruling:
        if isinstance(need.default, Deny):
            return Ruling(need, need.default, "floor")
        if rule := _restricting(self._deny, tool, need):
            return Ruling(
                need, Deny(f"The user's rule {rule.text} forbids it. Don't try another way."), "deny", rule.text
            )
        grant = need.grant if need.grant is not None else f"{need.kind}({need.subject})".removesuffix("()")
        if grant in grants:
            return Ruling(need, None, "grant", grant)
        default = need.default and replace(need.default, rules=(grant,) if grant else ())
        if rule := _restricting(self._ask, tool, need):
            ours = Ask(f"Your rule {rule.text} asks.", rules=(grant,) if grant else ())
            return Ruling(need, joined([ours, default] if default else [ours]), "ask", rule.text)
        if rule := next((rule for rule in self._allow if need.grant != "" and rule.allows(tool, need)), None):
            return Ruling(need, None, "allow", rule.text)
        return Ruling(need, default)

    def denied(self, kind: str, site: Site) -> list[str]:
        """The patterns of the deny rules for "read", "write" or "domain", for an environment to enforce."""
        rules = [rule for rule in self._deny if rule.kind == kind]
        if kind == "domain":
            return [rule.pattern or "*" for rule in rules]
        return [path for rule in rules if rule.pattern for path in rule.paths(site.folder, site.home)]

    async def allowed_domains(self, context: Context) -> list[str]:
        return self._allowed("domain", await _grants(context))

    async def allowed_recipients(self, context: Context) -> tuple[list[str], list[str]]:
        """Patterns for what may be sent to after outside content: in any turn, and in this one."""
        return self._allowed("send", await _grants(context)), self._allowed("send", _approved_in_turn(context))

    def _allowed(self, kind: str, grants: list[str]) -> list[str]:
        granted = [each[len(kind) + 1 : -1] for each in grants if each.startswith(f"{kind}(") and "*" not in each]
        return [*granted, *(rule.pattern or "*" for rule in self._allow if rule.name == kind)]


def is_wary(context: Context) -> bool:
    """Whether the session has read outside content, and that is to make a difference."""
    policies = context.find_all(Permissions)
    return context.has_read_outside and (not policies or any(each.heeds_outside for each in policies))


def verdict_of(rulings: list[Ruling]) -> Ask | Deny | None:
    return strictest([each.verdict for each in rulings])


def _restricting(rules: list[Rule], tool: str, need: Need) -> Rule | None:
    return next((rule for rule in rules if rule.restricts(tool, need)), None)


async def _grants(context: Context) -> list[str]:
    inherited = await _grants(context.parent) if context.parent else []
    return [
        *inherited,
        *context.state.grants,
        *await (await Grants.of_session(context.store, context.session_id)).rules(),
    ]


def _approved_in_turn(context: Context) -> list[str]:
    return [*context.state.turn.approved, *(_approved_in_turn(context.parent) if context.parent else ())]


def _is_reviewable(ruling: Ruling) -> bool:
    """What the user chose to be asked about, and whatever is not a command, stays with a person."""
    return ruling.verdict is None or (ruling.by == "default" and ruling.need.kind == "bash")


async def _reviewed(context: Context, reviewer: Model, call: Call, ask: Ask) -> Ask | Deny | None:
    from lodger.extensions.permissions.review import review

    opinion, reason = await review(context, reviewer, call, ask.reason)
    if opinion == "deny":
        return Deny(f"{ask.reason} A reviewing model refused it: {reason}")
    if opinion == "approve":
        return None
    return replace(ask, reason=f"{ask.reason} The reviewer leaves it to you: {reason}")
