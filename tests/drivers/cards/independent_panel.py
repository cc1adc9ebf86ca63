"""A control panel from PyPI's `osdp`, which shares no code with libosdp but has the same module name.

Usage: independent_panel.py DESCRIPTOR [KEY]. It prints each card, and answers it with an LED command.
"""

import os
import queue
import select
import sys

import osdp
from osdp._secure_channel import SecureChannel

DESCRIPTOR = int(sys.argv[1])
KEY = bytes.fromhex("".join(sys.argv[2:]))


class PtyConnection(osdp.OsdpConnection):
    baud_rate = 9600
    is_open = True

    def open(self):
        pass

    def close(self):
        pass

    def write(self, buf):
        os.write(DESCRIPTOR, buf)

    def read(self, size=1):
        return os.read(DESCRIPTOR, size) if select.select([DESCRIPTOR], [], [], 1)[0] else b""


cards = queue.SimpleQueue()
SecureChannel.calculate_scbk = lambda _: KEY  # by default it derives the key from a master key
panel = osdp.ControlPanel(KEY)
panel.on_raw_card_data_reply_received = lambda _address, card: cards.put(card)
connection_id = panel.start_connection(PtyConnection())
panel.add_device(connection_id, address=0, use_crc=True, use_secure_channel=bool(KEY))
while card := cards.get():
    print(card.bit_count, bytes(card.data).hex(), flush=True)
    colours = osdp.LedColor.Green, osdp.LedColor.Black
    temporary = osdp.TemporaryReaderControlCode.SetTemporaryAndStartTimer, 1, 0, *colours, 20
    permanent = osdp.PermanentReaderControlCode.Nop, 0, 0, *colours
    led = osdp.ReaderLedControl(0, 0, *temporary, *permanent)
    panel.reader_led_control(connection_id, 0, osdp.ReaderLedControls([led]))
