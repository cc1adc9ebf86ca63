from footfall.daemon.definitions.messages import MAX_ALERT_AGE_S
from footfall.daemon.supervision.retained_alerts import RetainedAlerts


def test_alert_is_discarded_once_no_output_may_deliver_it():
    retained = RetainedAlerts()
    alerts = [{"event": "alert", "person": name} for name in ("Ann", "Bob")]
    retained.add_alert(alerts[0], now_s=0)
    retained.add_alert(alerts[1], now_s=10)
    assert retained.list_alerts(MAX_ALERT_AGE_S) == alerts
    assert retained.list_alerts(MAX_ALERT_AGE_S + 1) == alerts[1:]
