from approvals.models.books import Account, ClosedMonth, Difference, JournalLine, Reconciliation
from approvals.models.discrepancies import Discrepancy
from approvals.models.payouts import (
    EXTERNAL,
    STRIPE,
    GatewayEvent,
    PaymentRun,
    Payout,
    ResultsUpload,
    Voucher,
)
from approvals.models.rates import ExchangeRate, RateCheck
from approvals.models.requests import (
    AUTOMATIC_REFUND,
    Decision,
    Question,
    Reason,
    Receipt,
    RefundRequest,
)

__all__ = [
    "AUTOMATIC_REFUND",
    "EXTERNAL",
    "STRIPE",
    "Account",
    "ClosedMonth",
    "Decision",
    "Difference",
    "Discrepancy",
    "ExchangeRate",
    "GatewayEvent",
    "JournalLine",
    "PaymentRun",
    "Payout",
    "Question",
    "RateCheck",
    "Reason",
    "Receipt",
    "Reconciliation",
    "RefundRequest",
    "ResultsUpload",
    "Voucher",
]
