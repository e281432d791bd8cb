"""The tools of a Responses request as a chat request's functions, which have one flat name and take JSON."""

from dataclasses import dataclass, field

from knowsvc.entrypoints.api.formats.translation import NotCarriedError, Open, ToolName, Typed, checked, given
from knowsvc.errors import RequestError
from knowsvc.protocol import Json

# Clients offer these with every request, and only OpenAI can run them. The model answers without.
_HOSTED = ("web_search", "image_generation", "tool_search")
# The one argument of the function that stands for a tool of free text.
FREE_TEXT = "input"


class Named(Open):
    name: str
    namespace: str | None = None

    @property
    def flat_name(self) -> str:
        return f"{self.namespace}__{self.name}" if self.namespace else self.name


class _Namespace(Named):
    description: str | None = None
    tools: list[Typed]


class _Grammar(Open):
    syntax: str | None = None
    definition: str | None = None


class _FreeTextTool(Named):
    description: str | None = None
    format: _Grammar | None = None


@dataclass
class Functions:
    """The chat request's tools, and what the caller calls each of them."""

    tools: list[Json] = field(default_factory=list)
    names: dict[str, ToolName] = field(default_factory=dict)

    def add(self, tool: Typed, where: str, namespace: _Namespace | None = None) -> None:
        if tool.type == "namespace" and namespace is None:
            namespace = checked(_Namespace, tool, where)
            for index, member in enumerate(namespace.tools):
                self.add(member, f"{where}.tools.{index}", namespace)
            return
        function, named = _function(tool, where), checked(Named, tool, where)
        if namespace:
            named.namespace = namespace.name
            function["description"] = _paragraphs(namespace.description, function.get("description"))
        name = ToolName(named.name, named.namespace, takes_free_text=tool.type == "custom")
        if self.names.setdefault(named.flat_name, name) != name:
            raise RequestError(f"{where}.name: another tool has the same name", param=f"{where}.name")
        self.tools.append({"type": "function", "function": function | {"name": named.flat_name}})


def is_hosted(tool_type: str) -> bool:
    return tool_type.startswith(_HOSTED)


def functions_of(tools: list[Typed]) -> Functions:
    functions = Functions()
    for index, tool in enumerate(tools):
        if not is_hosted(tool.type):
            functions.add(tool, f"tools.{index}")
    return functions


def tool_choice(choice: Json | str) -> Json | str:
    if choice in ("auto", "none", "required"):
        return choice
    if (kind := checked(Typed, choice, "tool_choice").type) not in ("function", "custom"):
        raise NotCarriedError(f"a choice of type {kind[:100]!r}", param="tool_choice")
    return {"type": "function", "function": {"name": checked(Named, choice, "tool_choice").flat_name}}


def _function(tool: Typed, where: str) -> Json:
    if tool.type == "function":
        return given(**checked(Named, tool, where).model_dump(exclude={"type", "namespace"}))
    if tool.type != "custom":
        raise NotCarriedError(f"a tool of type {tool.type[:100]!r}. Use function tools", param=f"{where}.type")
    custom = checked(_FreeTextTool, tool, where)
    description = custom.description
    if custom.format and custom.format.definition:
        rule = f"The {FREE_TEXT} must match this grammar ({custom.format.syntax}):"
        description = _paragraphs(description, rule, custom.format.definition)
    parameters = {"type": "object", "properties": {FREE_TEXT: {"type": "string"}}, "required": [FREE_TEXT]}
    return given(name=custom.name, description=description, parameters=parameters)


def _paragraphs(*texts: object) -> str:
    return "\n\n".join(str(text) for text in texts if text)
