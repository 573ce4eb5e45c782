from celery import shared_task

from rebooking.core.webhooks import courier


@shared_task(name=courier.TASK)
def deliver_webhooks(endpoint_id: int) -> None:
    courier.set_off(endpoint_id)
