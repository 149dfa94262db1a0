"""One name for every spelling of a dataset or object, under the prefix rules of the settings."""

from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

from provhouse.addresses.spellings import Address, parse_id, parse_uri
from provhouse.errors import UsageError

PrefixRules = tuple[tuple[str, str], ...]
"""Pairs of a prefix and the prefix that it stands for, both canonical, the longest first."""

_GLUE = "arn:aws:glue:"
_ENCODED = ("file:", "http:", "https:")


def canonical_name(id: str, prefix_rules: PrefixRules = ()) -> str:
    """A name that is equal for every spelling of one dataset or object. An id that is no address is its own name."""
    if ":" in id or id.startswith(("file/", "dbfs/")):
        if address := parse_id(id):
            return str(resolved(address, prefix_rules) if prefix_rules else address)
        if id.startswith(_GLUE):
            table, at, version = id.partition("@")
            id = table.lower() + at + version
    if prefix_rules and (replaced := replace_prefix(id, prefix_rules)):
        return canonical_name(replaced, prefix_rules)
    return id


@lru_cache(maxsize=1024)
def resolved(address: Address, prefix_rules: PrefixRules) -> Address:
    """The address that this one stands for. A rule for a local path with no host holds on every host."""
    for _ in prefix_rules:
        replaced = replace_prefix(str(address), prefix_rules)
        if not replaced and address.scheme == "file":
            replaced = replace_prefix(str(address._replace(authority="")), prefix_rules)
        target = parse_id(replaced) if replaced else None
        if target is None:
            break
        if address.scheme == target.scheme == "file" and not target.authority:
            target = target._replace(authority="" if _names_host(address, prefix_rules) else address.authority)
        address = target
    return address


def parse_prefix_rules(table: Mapping[str, str]) -> PrefixRules:
    """Read the table `[rules.prefixes]`. Raises `UsageError` for rules that contradict each other or never end."""
    rules: dict[str, str] = {}
    for given, meant in table.items():
        prefix = _canonical_prefix(given)
        target = _canonical_prefix(meant)
        if not prefix or not target:
            raise UsageError(f'[rules.prefixes]: "{given}" = "{meant}" has an empty side')
        if parse_id(prefix) and not parse_id(target):
            raise UsageError(f'[rules.prefixes]: "{meant}" is no address; write "{meant}" = "{given}"')
        if prefix != target and rules.setdefault(prefix, target) != target:
            raise UsageError(f'[rules.prefixes]: "{given}" stands for both "{rules[prefix]}" and "{target}"')
    ordered = tuple(sorted(rules.items(), key=lambda rule: (-len(rule[0]), rule)))
    for prefix, target in ordered:
        name: str | None = target
        for _ in ordered:
            name = name and replace_prefix(name, ordered)
        if name:
            raise UsageError(f'[rules.prefixes]: the rule for "{prefix}" leads round in a circle; give one direction')
    return ordered


def _canonical_prefix(given: str) -> str:
    address = parse_uri(given) or parse_id(given)
    return str(address) if address else given.strip().rstrip("/")


def _names_host(address: Address, rules: PrefixRules) -> bool:
    return replace_prefix(str(address), rules) is not None


def replace_prefix(name: str, rules: PrefixRules) -> str | None:
    """The name under the first rule that fits it, or `None` if none does."""
    for prefix, target in rules:
        if name.startswith(prefix) and _ends_a_part(prefix, rest := name[len(prefix) :]):
            if prefix.endswith("://") and not rest.startswith("/"):
                rest = f"/{rest}"
            if target.endswith("://") and target != "file://":
                rest = rest.lstrip("/")
            return target + _recoded(rest, prefix, target)
    return None


def _ends_a_part(prefix: str, rest: str) -> bool:
    """`/mnt/lake` is no prefix of `/mnt/lake2` or `/mnt/lake.old`, but a database is one of its tables."""
    if not rest or rest[0] in "/#@":
        return True
    address = parse_id(prefix)
    if address is None:
        return rest[0] == "."
    if prefix.endswith("://"):
        return address.scheme != "file"
    return rest[0] == "." and address.family == "other" and bool(address.path)


def _recoded(rest: str, prefix: str, target: str) -> str:
    """Paths are percent-encoded in `file:` and HTTP addresses alone."""
    if prefix.startswith(_ENCODED):
        rest = unquote(rest)
    return rest.replace("%", "%25") if target.startswith(_ENCODED) else rest
