"""Which ordinary uploads get pictures."""

import io

import numpy as np
from PIL import Image

from oddframe.config.images import ImageSettings
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.imaging.thumbnail import thumbnail
from oddframe.records import Alert
from oddframe.service import picture_sample
from oddframe.service.picture_sample import PictureSample
from oddframe.service.pictures import _best_view
from oddframe.store import alerts
from tests.support.baselines import prepared
from tests.support.rows import source_ids


def test_a_backlog_is_sampled_evenly_and_a_busy_source_slowly(lite):
    sample = PictureSample(lite)
    backlog = np.array([sample.takes(1, 1000.0) for _ in range(3000)])
    assert all(30 < part.sum() < 70 for part in np.split(backlog, 6))
    hours = [
        sum(sample.takes(1, 1000 + 3600 * hour + frame / 10) for frame in range(36_000)) for hour in (0, 1)
    ]
    assert 115 <= hours[1] <= 125
    assert any(sample.takes(2, 1000.0) for _ in range(100))


def test_a_drift_alert_gets_pictures_once_though_the_allowance_is_spent(db, monkeypatch):
    monkeypatch.setattr(picture_sample, "_MOST_SAVED", 0)
    monkeypatch.setattr(picture_sample, "_ASK_SECONDS", 0)
    (form, other), sample = source_ids(db, "form", "other"), PictureSample(db)
    assert not any(sample.takes(form, 1.0) for _ in range(50))
    with db.write() as connection:
        alert = Alert("a", "drift", "drift", "form", 1.0, "new content", "")
        alerts.save(connection, alerts.StoredAlert(alert, "drift", []))
    assert not sample.takes(other, 1.0)
    assert [sample.takes(form, 1.0) for _ in range(60)] == [True] * 48 + [False] * 12


def test_a_frame_whose_message_is_gone_is_pictured_in_its_own_shape_and_masked():
    how = Preprocessing(mask=((0, 0, 0.5, 1),)).with_large(224)
    (views,) = prepared([np.full((400, 300, 3), 255, np.uint8)], how)
    picture = np.array(Image.open(io.BytesIO(thumbnail(_best_view(views), ImageSettings()))))
    assert picture.shape == (224, 168, 3)
    assert picture[:, :70].max() < 200 < picture[:, 100:].min()
