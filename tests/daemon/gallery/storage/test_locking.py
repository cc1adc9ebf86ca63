from footfall.daemon.gallery.event_log import insert_log_rows
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.daemon.gallery.storage.schema import LogRow


def test_door_reads_during_a_write_that_exceeds_the_page_cache(tmp_path):
    with open_transaction(tmp_path / "gallery", write=True) as writer:
        insert_log_rows(writer, [LogRow(index, "door", None, "x" * 1000) for index in range(10_000)])
        with open_transaction(tmp_path / "gallery", lock_timeout_s=0) as reader:
            assert reader.fetch_scalar("SELECT count(*) FROM log") == 0
