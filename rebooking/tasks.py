from celery import shared_task

from rebooking.integrations.webhooks import dispatcher


@shared_task(name=dispatcher.TASK)
def deliver_webhooks(endpoint_id: int) -> None:
    dispatcher.set_off(endpoint_id)
