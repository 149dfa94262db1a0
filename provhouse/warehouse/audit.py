"""The methods of a `Warehouse` for proofs and for personal data. Each imports its code when called."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from provhouse.maintenance.require_warehouse import require_warehouse
from provhouse.stores import OnCount
from provhouse.warehouse.base import WarehouseBase

if TYPE_CHECKING:
    from provhouse.audit.proofs import Proof
    from provhouse.audit.results import Checkpoint, Verification
    from provhouse.audit.verifier import Against
    from provhouse.privacy.results import Erased, Subject


class AuditMethods(WarehouseBase):
    """From `verify` and `prove` to `subject` and `erase`."""

    def verify(
        self,
        against: "Against" = None,
        *,
        key: str | Path | None = None,
        graph: bool = True,
        on_progress: OnCount = None,
    ) -> "Verification":
        """Check the ledger against its hashes and the checkpoints given, and the graph against the ledger.

        `key` is the public key to trust. `graph=False` leaves the graph out. Damage is reported in the answer.
        """
        from provhouse.audit import verifier

        require_warehouse(self.ledger, "verify")
        return verifier.verify(self.stores, against, key, graph, on_progress)

    def checkpoint(self) -> "Checkpoint":
        """Sign the ledger as it is now. Kept elsewhere, the checkpoint lets `verify` detect a later rewrite."""
        from provhouse.audit import checkpoints

        require_warehouse(self.ledger, "sign")
        return checkpoints.make(self.stores).result()

    def prove(self, item: str, *, contents: bool = True) -> "Proof":
        """An item's lineage, with the proofs that its events are in the ledger.

        Without `contents`, the proof leaves out attributes and whatever else may be personal.
        """
        from provhouse.audit import proofs

        require_warehouse(self.ledger, "prove")
        return proofs.prove(self.stores, item, contents)

    def key(self, *, rotate: bool = False) -> str:
        """The public key; with `rotate`, that of a new private key."""
        from provhouse.audit import keys

        if rotate:
            require_warehouse(self.ledger, "make a new key for")
            keys.rotate(self.stores)
        return keys.public_key(self.stores)

    def subject(self, id: str) -> "Subject":
        """What was done with one person's data, as that person may see it."""
        from provhouse.privacy import access_report

        return access_report.view(self.stores, id)

    def erase(self, subject: str | Sequence[str], *, yes: bool = False) -> "Erased":
        """What erasing a person, or several in one pass, would take away. With `yes`, it is taken away for good."""
        from provhouse.privacy import erase

        require_warehouse(self.ledger, "erase")
        return erase.erase(self.stores, subject, yes)
