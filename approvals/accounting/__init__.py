"""Back-office work on money that is already decided: payment runs, reconciliation and the audit."""
