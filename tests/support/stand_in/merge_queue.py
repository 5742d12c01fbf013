"""GitHub's merge queue: a branch for each entry, stacked on the entry ahead."""
from types import SimpleNamespace


class MergeQueue:
    """With required contexts it acts on each status at once, as GitHub does: the first failure at
    the front removes that entry and rebuilds the others, and success merges it."""

    def __init__(self, repo):
        self.repo, self.entries, self.required = repo, [], []

    def add(self, pull):
        """Returns the entry, which has pull, ref and head."""
        with self.repo.hub.lock:
            git = self.repo.git
            ahead = [each.head for each in self.entries if each.pull.base == pull.base]
            onto = ahead[-1] if ahead else git("rev-parse", f"refs/heads/{pull.base}")
            head = git("commit-tree", git("merge-tree", "--write-tree", onto, pull.head), "-p", onto,
                       "-p", pull.head, "-m", f"Merge #{pull.number} ({self.repo.hub.next_id()})")
            ref = f"refs/heads/gh-readonly-queue/{pull.base}/pr-{pull.number}-{onto}"
            git("update-ref", ref, head)
            self.entries.append(SimpleNamespace(pull=pull, ref=ref, head=head))
            return self.entries[-1]

    def drop(self, entry):
        self.entries.remove(entry)
        self.repo.git("update-ref", "-d", entry.ref)

    def remove(self, entry):
        """Those behind it get new branches and commits."""
        with self.repo.hub.lock:
            behind = self.entries[self.entries.index(entry) + 1:]
            for each in (entry, *behind):
                self.drop(each)
            for each in behind:
                self.add(each.pull)

    def react(self):
        while self.required and self.entries:
            entry = self.entries[0]
            shown = {each.context: each.state for each in self.repo.latest_statuses(entry.head)}
            states = {shown.get(context, "pending") for context in self.required}
            if states & {"failure", "error"}:
                self.remove(entry)
            elif states == {"success"}:
                self.drop(entry)
                self.repo.git("update-ref", f"refs/heads/{entry.pull.base}", entry.head)
                entry.pull.close()
            else:
                break
