"""A new model must be in the `INVENTORY` of its app's `erasure.py`, or be listed here as kept."""

from django.apps import apps

from rebooking.privacy import inventory

KEPT = {
    "Erased with the record that it belongs to": "agent.Step agent.Result",
    "Deleted within a day, and its report keeps only counts": """
        rebooking.Upload rebooking.UploadContent approvals.ResultsUpload""",
    "Financial records, and the consent behind them": """
        approvals.RefundRequest approvals.Decision approvals.Question approvals.Payout
        approvals.PaymentRun approvals.GatewayEvent approvals.Voucher approvals.JournalLine
        approvals.ClosedMonth approvals.Reconciliation approvals.Difference approvals.Discrepancy
        rebooking.Acceptance rebooking.AcceptanceToken rebooking.Claim core.Countdown
        rebooking.FormerTicket""",
    "About a booking, but only references, codes and figures": """
        core.Bookmark core.Event core.Alert core.Alarm core.Digest core.Attempt
        core.WebhookLane core.WebhookDelivery
        rebooking.Segment rebooking.Leg rebooking.Hold rebooking.Breakage rebooking.Recheck
        review.Move review.Trail review.Briefing""",
    "A STOP must outlive erasure, and holds only a hash of the number": "review.TextConsent",
    "The proof of erasures and holds": """
        rebooking.ErasureRequest rebooking.LegalHold rebooking.Lifting rebooking.Lapse""",
    "About no passenger": """
        core.Staff core.Appointment core.Invitation core.ApiKey core.WebhookEndpoint core.Drill
        core.PolicyValue core.PolicyText core.PolicyChange
        rebooking.Flight rebooking.Waiver rebooking.CauseRuling rebooking.Watermark
        rebooking.RetentionRound approvals.ExchangeRate approvals.RateCheck approvals.RateFetch
        approvals.CareBudget rebooking.VoucherInstructions
        review.Article review.ArticleVersion review.Phase review.Tally review.Meter
        review.MailRound review.Recovery review.SavedReply review.GroupMessage
        agent.Release agent.Rollout agent.Proposal agent.Sighting agent.Evaluation agent.Explanation
        agent.Signature agent.RollbackPlan agent.OnCall agent.Pulse agent.ReadinessRun
        agent.Breaker agent.Spending agent.TraceExport""",
}
FOR_STAFF_SIGN_IN = {"auth", "contenttypes", "sessions", "account", "mfa", "socialaccount"}


def test_every_model_is_either_erased_or_known_to_be_safe_to_keep(desk):
    booking = desk.booking()
    erased = {part.rows([booking.pk]).model for part in inventory.erased}
    left = {
        model._meta.label
        for model in apps.get_models()
        if model not in erased and model._meta.app_label not in FOR_STAFF_SIGN_IN
    }
    assert left == {label for labels in KEPT.values() for label in labels.split()}
