"""What stands before every endpoint of the API: headers, logins, limits, renames and ETags."""
import base64
import hashlib
import json
import re
import time
from urllib.parse import unquote

from support.stand_in.routes import ROUTES, Refusal, found

SHA256_PREFIX = bytes.fromhex("3031300d060960864801650304020105000420")


def check_headers(call):
    get = call.headers.get
    if not get("User-Agent"):
        raise Refusal(403, "Please make sure your request has a User-Agent header", fault=True)
    if get("Accept") != "application/vnd.github+json" or not get("X-GitHub-Api-Version"):
        raise Refusal(400, "Accept or X-GitHub-Api-Version is missing", fault=True)
    if get("X-GitHub-Api-Version") not in call.hub.versions:
        raise Refusal(410, "This API version is no longer supported")
    if call.raw and get("Content-Type") != "application/json":
        raise Refusal(400, "The body is not labelled as JSON", fault=True)
    try:
        call.body = json.loads(call.raw.decode()) if call.raw else None
    except ValueError:
        raise Refusal(400, "Problems parsing JSON", fault=True)


def is_app_claim(hub, token):
    if not hub.app or not re.fullmatch(r"[\w-]+\.[\w-]+\.[\w-]+", token):
        return False
    header, claims, signature = (base64.urlsafe_b64decode(part + "==") for part in token.split("."))
    digest = SHA256_PREFIX + hashlib.sha256(token.rpartition(".")[0].encode()).digest()
    padded = b"\1" + b"\xff" * (len(signature) - len(digest) - 3) + b"\0" + digest
    claims, now = json.loads(claims), hub.now()
    return (pow(int.from_bytes(signature, "big"), 65537, hub.app.modulus)
            == int.from_bytes(padded, "big")
            and json.loads(header)["alg"] == "RS256" and str(claims["iss"]) == str(hub.app.id)
            and claims["iat"] <= now < claims["exp"] <= now + 600)


def login_of(hub, token):
    if hub.app and hub.app.tokens.get(token, 0) > hub.now():
        return f"{hub.app.slug}[bot]"
    return hub.tokens.get(token)


def log_in(call):
    hub = call.hub
    for_app = call.path.startswith("/app") or call.path.endswith("/installation")
    call.login = ("app" if is_app_claim(hub, call.token) else None) if for_app else login_of(
        hub, call.token)
    if not call.login:
        raise Refusal(401, "Bad credentials")
    call.by_app = for_app or call.login.endswith("[bot]")
    if not call.by_app and not call.token.startswith("github_pat_"):
        call.reply_headers["X-OAuth-Scopes"] = hub.scopes


def check_token_reach(call):
    """A fine-grained token only reads what is public, outside the one owner that it was made for."""
    if not call.token.startswith("github_pat_") or not call.repo:
        return
    owner = call.repo.name.split("/")[0]
    reaches = call.hub.token_owner == owner and call.login in call.hub.orgs.get(owner, [owner])
    if not reaches and (call.is_write or "/collaborators/" in call.path):
        raise Refusal(403, "Resource not accessible by personal access token")


def check_limits(call):
    hub, now = call.hub, time.monotonic()
    if now < hub.paused_until:
        raise Refusal(403, "You have exceeded a secondary rate limit, and did not wait", fault=True)
    if hub.now() >= hub.reset:
        hub.remaining, hub.reset = hub.limit, hub.now() + 3600
    if hub.remaining <= 0:
        raise Refusal(403, "API rate limit exceeded")
    if call.is_write:
        minute, hour = (sum(now - then < span for then in hub.write_times) for span in (60, 3600))
        if hub.limits_writes and (minute >= 80 or hour >= 500):
            raise Refusal(403, "You have exceeded a secondary rate limit", fault=True)
        if hub.write_times and now - hub.write_times[-1] < hub.write_gap:
            hub.faults.append("two writes came without the gap between them")
        hub.write_times.append(now)


def find_repo(call):
    """Returns the path in its /repos/ form, or None after a redirect."""
    hub = call.hub
    match = re.match(r"/repositories/(\d+)|/repos/([^/]+/[^/]+)", call.path)
    if not match:
        return call.path
    rest, name = call.path[match.end():], (match[2] or "").lower()
    repos = list(hub.repos.values())
    call.repo = next((each for each in repos
                      if name == each.name.lower() or match[1] == str(each.id)), None)
    if call.repo:
        found(call.by_app or call.repo.permission(call.login) != "none" or None)
        return f"/repos/{call.repo.name}{rest}"
    moved = found(next((each for each in repos if name in each.old_names), None))
    query = call.target.partition("?")[2]
    call.reply_headers["Location"] = f"{hub.url}/repositories/{moved.id}{rest}" + (
        query and f"?{query}")
    return None


def dispatch(call):
    path = find_repo(call)
    if not path:
        return 301 if call.method == "GET" else 307, {"message": "Moved Permanently"}
    for route in ROUTES:
        match = route.method == call.method and route.pattern.fullmatch(path)
        if match:
            break
    else:
        raise Refusal(404, "Not Found: no such endpoint", fault=True)
    call.template = route.template
    call.parts = {name: unquote(value) for name, value in match.groupdict().items()}
    if call.by_app and route.needs and call.hub.app.permissions.get(route.needs) != "write":
        raise Refusal(403, "Resource not accessible by integration",
                      X_Accepted_GitHub_Permissions=f"{route.needs}=write")
    check_token_reach(call)
    if call.is_write and call.repo.archived:
        raise Refusal(403, "Repository was archived so is read-only.")
    reply = route.function(call)
    return reply if isinstance(reply, tuple) else (200, reply)


def charge(call):
    """An ETag belongs to one URL and one token, and a 304 is free."""
    hub = call.hub
    if call.method == "GET" and call.status == 200:
        etag = hashlib.sha1(repr((call.target, call.token, call.reply)).encode()).hexdigest()
        call.reply_headers["ETag"] = f'W/"{etag}"'
        if call.headers.get("If-None-Match") == f'W/"{etag}"':
            call.status, call.reply = 304, None
    if call.login and call.status != 304:
        hub.remaining = max(hub.remaining - 1, 0)
    call.reply_headers.update({"X-RateLimit-Limit": hub.limit, "X-RateLimit-Reset": hub.reset,
                               "X-RateLimit-Remaining": hub.remaining})


def answer(call):
    """Sets the call's status, reply and reply_headers."""
    try:
        check_headers(call)
        log_in(call)
        check_limits(call)
        call.status, call.reply = dispatch(call)
    except Refusal as refusal:
        if refusal.fault:
            call.hub.faults.append(f"{call.method} {call.target}: {refusal.message}")
        call.status = refusal.status
        call.reply = {"message": refusal.message, "documentation_url": call.hub.origin}
        call.reply_headers.update(refusal.headers)
    charge(call)
