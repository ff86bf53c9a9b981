"""Access lists, written as `users groups`."""

from allotter.config.findings import Findings
from allotter.config.model import Acl
from allotter.config.names import GROUP_NAME, USER_NAME, WILDCARD
from allotter.documents import KeyPath
from allotter.wording import shown

NOBODY = Acl()
EVERYONE = Acl(everyone=True)


def resolve_acl(text: str, at: KeyPath, findings: Findings) -> Acl:
    if not text:
        return NOBODY
    if text.count(" ") > 1 or len(text.split()) > 2:
        findings.error(
            at,
            f"{at[-1]}: {shown(text)} has more than one space; "
            'write users, a space, then groups, as in "ada,bo dev,ops"',
        )
        return NOBODY
    users, _, groups = text.partition(" ")
    if WILDCARD in (users, groups, text.strip()):
        return EVERYONE
    if users.endswith(",") and groups:
        message = f"what follows the space in {shown(text)} names groups, not users"
        findings.warn(at, f"{at[-1]}: {message}; write no space after a comma")
    kept: dict[str, list[str]] = {"user": [], "group": []}
    for kind, names, pattern in (("user", users, USER_NAME), ("group", groups, GROUP_NAME)):
        for name in filter(None, names.split(",")):
            if pattern.fullmatch(name):
                kept[kind].append(name)
            else:
                findings.warn(at, f"{at[-1]}: {shown(name)} is not a {kind} name, and is ignored")
    return Acl(users=tuple(kept["user"]), groups=tuple(kept["group"]))


def format_acl(acl: Acl) -> str:
    if acl.everyone:
        return WILDCARD
    return f"{','.join(acl.users)} {','.join(acl.groups)}".rstrip()
