from approvals.models.books import Account, ClosedMonth, Difference, JournalLine, Reconciliation
from approvals.models.payouts import EXTERNAL, GatewayEvent, PaymentRun, Payout, Voucher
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
    "Account",
    "ClosedMonth",
    "Decision",
    "Difference",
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
    "Voucher",
]
