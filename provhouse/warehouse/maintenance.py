"""The methods of a `Warehouse` for whoever runs it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from provhouse import results
from provhouse._util.times import Moment
from provhouse.errors import UsageError
from provhouse.maintenance.retention import Retention
from provhouse.stores import OnCount
from provhouse.warehouse.questions import QuestionMethods

if TYPE_CHECKING:
    from provhouse.maintenance.replay import Replay
    from provhouse.maintenance.results import Copied, Diagnosis, Packed
    from provhouse.maintenance.rule_changes import RulesInForce


class MaintenanceMethods(QuestionMethods):
    """From `replay` and `rebuild` to `backup`, `retention` and `doctor`."""

    def replay(
        self,
        item: str | Iterable[str] = (),
        *,
        where: Mapping[str, Any] | Iterable[str] | None = None,
        component: str | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        at: str | None = None,
        again: bool = False,
        yes: bool = False,
    ) -> "Replay":
        """Which lost items NiFi can replay. With `yes`, it is asked to.

        Give ids, or conditions as for `find`. `at` names an earlier component to replay from, and `again` includes
        items that were replayed before.
        """
        from provhouse.maintenance.replay import replay

        named = [item] if isinstance(item, str) else list(item)
        has_conditions = bool(where or component or start or end)
        if bool(named) == has_conditions:
            raise UsageError("choose the items to replay by id, or by conditions such as --where, but not both")
        context = self.context()
        ids = list(dict.fromkeys(map(context.resolve, named)))
        if has_conditions:
            found = self.find(where=where, component=component, start=start, end=end, limit=0)
            ids = [each.id for each in found.items]
            context.warnings += [warning for warning in found.warnings if warning not in context.warnings]
        return replay(self.stores, context, ids, has_conditions, at, again, yes)

    def catch_up(self, on_progress: OnCount = None) -> None:
        """Bring the graph up to the ledger, however far behind it is."""
        self.stores.catch_up(on_progress)

    def rules(self) -> "RulesInForce":
        """The `index` and `subjects` rules in force, whichever process's settings brought them."""
        from provhouse.maintenance import rule_changes

        return rule_changes.in_force(self.stores)

    def withdraw_rule(self, kind: Literal["index", "subject"], attribute: str, *, yes: bool = False) -> "RulesInForce":
        """End a rule for all history, and give those that remain. A subject rule needs `yes`."""
        from provhouse.maintenance import rule_changes

        return rule_changes.withdraw(self.stores, kind, attribute, yes)

    def rebuild(self, on_progress: OnCount = None) -> results.Status:
        """Empty the graph and make it again from the ledger. `catch_up` finishes a rebuild that was interrupted."""
        from provhouse.maintenance.rebuild import rebuild

        rebuild(self.stores, on_progress)
        return self.status()

    def pack(self, on_progress: OnCount = None) -> "Packed":
        """Compress a warehouse of an earlier release, and give the space back. It goes on after an interruption."""
        from provhouse.maintenance.pack import pack

        return pack(self.stores, on_progress)

    def backup(self, out: str | Path, *, secrets: str | Path | bool = True, on_progress: OnCount = None) -> "Copied":
        """Copy the ledger into the new folder `out`.

        The secrets go with it if `secrets` is true, to a folder of their own if it is a path, and nowhere if it is
        false.
        """
        from provhouse.maintenance.backup import backup

        return backup(self.stores, out, secrets, on_progress)

    def restore(
        self, backup: str | Path, *, secrets: str | Path | None = None, on_progress: OnCount = None
    ) -> "Copied":
        """Fill this empty warehouse from a backup. `secrets` is their folder, if they were saved apart."""
        from provhouse.maintenance.backup import restore

        return restore(self.stores, backup, secrets, on_progress)

    def migrate(self, *, ledger: str | None = None, graph: str | None = None, on_progress: OnCount = None) -> "Copied":
        """Copy the warehouse to other stores, each a URL or `embedded`. This object stays on the old ones."""
        from provhouse.maintenance import migrate

        return migrate.migrate(self.stores, ledger, graph, on_progress)

    @property
    def retention(self) -> Retention:
        """`retention()` says what the graph holds; `retention.apply`, `.load` and `.release` change that."""
        return Retention(self.stores)

    def doctor(self) -> "Diagnosis":
        """Check the settings, stores, versions and disk."""
        from provhouse.maintenance import doctor

        return doctor.examine(self.stores)
