"""One repository, through GitHub's REST API."""

from dataclasses import dataclass
from typing import Any

import httpx2

from lodger import LodgerError

MAX_PAGES = 10


@dataclass
class Issue:
    number: int
    title: str
    text: str


class Host:
    def __init__(self, client: httpx2.Client, repository: str) -> None:
        self._client = client
        about = self._request("GET", f"repos/{repository}").json()
        self.name: str = about["full_name"]
        self.clone_url: str = about["clone_url"]
        self._base: str = about["default_branch"]

    def issues(self, label: str) -> list[Issue]:
        """The open ones, oldest first. GitHub lists pull requests among them."""
        query = httpx2.QueryParams(labels=label, state="open", direction="asc", per_page=100)
        url, found = f"repos/{self.name}/issues?{query}", []
        for _ in range(MAX_PAGES):
            page = self._request("GET", url)
            found += [each for each in page.json() if "pull_request" not in each]
            if not (url := page.links.get("next", {}).get("url", "")):
                return [Issue(int(each["number"]), each["title"], each["body"] or "") for each in found]
            if not url.startswith(str(self._client.base_url)):  # the token would go with it
                raise LodgerError(f"The next page of issues is at another host: {url}")
        raise LodgerError(f"The label {label} is on over {MAX_PAGES} pages of issues. Take a narrower one.")

    def pull_request(self, branch: str) -> str | None:
        """Closed and merged ones count. Without the owner's name, GitHub would ignore `head`."""
        query = {"head": f"{self.name.partition('/')[0]}:{branch}", "state": "all"}
        found = self._request("GET", f"repos/{self.name}/pulls", params=query).json()
        return str(found[0]["html_url"]) if found else None

    def open_pull_request(self, branch: str, message: str) -> str:
        title, _, body = message.partition("\n\n")
        fields = {"head": branch, "base": self._base, "title": title, "body": body}
        return str(self._request("POST", f"repos/{self.name}/pulls", json=fields).json()["html_url"])

    def _request(self, method: str, url: str, **options: Any) -> httpx2.Response:
        """It never retries, since a request whose answer was lost may have taken effect. The next run looks."""
        try:
            response = self._client.request(method, url, **options)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise LodgerError(f"{self._client.base_url} did not answer {method} {url}: {error}") from error
        if not (response.is_success and "json" in response.headers.get("Content-Type", "")):
            raise LodgerError(f"The host answered {method} {url} with {response.status_code}: {response.text[:300]}")
        return response
