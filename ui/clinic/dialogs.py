"""The forms of the clinic window. None blocks the event loop."""

import datetime
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import override

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QWidget,
)

from footfall.daemon.gallery.names import MAX_NAME_LENGTH
from footfall.drivers.camera import CameraSettings
from footfall.drivers.camera.diagnostics import list_cameras
from footfall.drivers.errors import InputError
from footfall.drivers.mat.diagnostics import list_ports
from footfall.drivers.mat.profiles import PROFILES
from footfall.drivers.mat.settings import MatSettings
from footfall.processing.measures import MEASURES
from footfall.ui.clinic.devices import DeviceChoice
from footfall.ui.clinic.records import MASS_RANGE_KG
from footfall.ui.clinic.store import Condition, PatientRecord, Visit, VisitRecord
from footfall.ui.monitor import theme
from footfall.ui.monitor.dialogs import NumberField, PromptDialog, open_file_dialog
from footfall.ui.monitor.state.background_jobs import format_error
from footfall.ui.monitor.views.widgets import PlainLabel
lazy from footfall.ui.report.charts import DEFAULT_TREND_MEASURES

_DATE_FORMAT = "YYYY-MM-DD"
_NO_DEVICE = "none"
_CAMERA_INDICES = ("0", "1", "2")
"""Offered where the cameras cannot be listed."""


class FormDialog(PromptDialog):
    """Calls `on_submit` when confirmed, and stays open with the message of an `InputError` from it."""

    def __init__(
        self,
        parent: QWidget,
        heading: str,
        text: str,
        confirm_label: str,
        fields: Mapping[str, QWidget],
        on_submit: Callable[[], object],
    ) -> None:
        form = QFormLayout(horizontalSpacing=16, verticalSpacing=8)
        for label, field in fields.items():
            form.addRow(label, field)
        error_label = PlainLabel(wrap=True)
        error_label.setStyleSheet(f"color: {theme.RED}")
        error_label.hide()
        super().__init__(parent, heading, text, confirm_label, [form, error_label])
        self.fields, self.error_label, self._on_submit = fields, error_label, on_submit
        self.open()
        next(iter(fields.values())).setFocus()

    @override
    def accept(self) -> None:
        try:
            self._on_submit()
        except (InputError, OSError) as error:
            self.error_label.setText(format_sentence(format_error(error)))
            self.error_label.show()
            self.fit_height()
        else:
            super().accept()


def format_sentence(message: str) -> str:
    """Start an error message with a capital letter, unless its first word may be a file name."""
    return message[0].upper() + message[1:] if message.partition(" ")[0].isalpha() else message


def request_patient(
    parent: QWidget, record: PatientRecord, on_submit: Callable[[PatientRecord], object], *, is_new: bool
) -> None:
    name = QLineEdit(record.name, maxLength=MAX_NAME_LENGTH)
    birth_date = QLineEdit(str(record.birth_date or ""), placeholderText=_DATE_FORMAT)
    record_number = QLineEdit(record.record_number, maxLength=MAX_NAME_LENGTH)
    notes = _create_notes_field(record.notes)

    def submit_record() -> None:
        date = _parse_date(birth_date.text()) if birth_date.text().strip() else None
        on_submit(PatientRecord(name.text(), date, record_number.text(), notes.toPlainText()))

    fields = {"Name": name, "Date of birth": birth_date, "Record number": record_number, "Notes": notes}
    heading, confirm_label = ("New patient", "Add") if is_new else ("Edit the patient", "Save")
    FormDialog(parent, heading, "Only the name is required.", confirm_label, fields, submit_record)


def request_visit(
    parent: QWidget, record: VisitRecord, on_submit: Callable[[VisitRecord], object], *, is_new: bool
) -> None:
    condition = QComboBox()
    condition.addItems([value.capitalize() for value in Condition])
    condition.setCurrentText(record.condition.capitalize())
    date = QLineEdit(str(record.date), placeholderText=_DATE_FORMAT)
    mass = NumberField("optional")
    mass.setText(f"{record.mass_kg:g}" if record.mass_kg else "")
    notes = _create_notes_field(record.notes)

    def submit_record() -> None:
        if mass.text() and not MASS_RANGE_KG[0] <= mass.value <= MASS_RANGE_KG[1]:
            raise InputError("the body mass is from {} to {} kg. Correct it.".format(*MASS_RANGE_KG))
        on_submit(
            replace(
                record,
                date=_parse_date(date.text()),
                condition=list(Condition)[condition.currentIndex()],
                mass_kg=mass.value or None,
                notes=notes.toPlainText(),
            )
        )

    fields = {"Condition": condition, "Date": date, "Body mass, kg": mass, "Notes": notes}
    heading, confirm_label = ("New visit", "Start") if is_new else ("Edit the visit", "Save")
    text = "To compare two conditions, start a visit for each."
    FormDialog(parent, heading, text, confirm_label, fields, submit_record)


def request_trend(
    parent: QWidget, visits: Sequence[Visit], on_success: Callable[[list[Visit], list[str]], object]
) -> None:
    """Prompt for two or more of `visits`, and for the names of the measures."""
    visit_list, measure_list = _CheckList[Visit](), _CheckList[str]()
    for visit in visits:
        texts = (
            str(visit.record.date),
            visit.record.condition.capitalize(),
            " ".join(visit.record.notes.split()),
        )
        visit_list.add_value(visit, theme.ITEM_SEPARATOR.join(filter(None, texts)), is_checked=True)
    for name in dict.fromkeys([*DEFAULT_TREND_MEASURES, *MEASURES]):
        label = f"{MEASURES[name].label}, {MEASURES[name].unit}".rstrip(", ")
        measure_list.add_value(name, label, is_checked=name in DEFAULT_TREND_MEASURES)

    def submit_selection() -> None:
        if len(visit_list.checked_values) < 2 or not measure_list.checked_values:
            raise InputError("a trend needs two visits and a measure. Choose more.")
        on_success(visit_list.checked_values, measure_list.checked_values)

    text = "The report shows these measures over these visits, and compares the last visit with the first."
    fields: dict[str, QWidget] = {"Visits": visit_list, "Measures": measure_list}
    FormDialog(parent, "Trend report", text, "Save PDF…", fields, submit_selection)


def request_devices(
    parent: QWidget, mat: MatSettings, camera: CameraSettings, on_submit: Callable[[DeviceChoice], object]
) -> None:
    cameras = list_cameras() if sys.platform == "linux" else dict.fromkeys(_CAMERA_INDICES, "")
    port, source = _DeviceField(list_ports(), mat.port), _DeviceField(cameras, camera.source)
    profile = QComboBox()
    profile.addItems(list(PROFILES))
    profile.setCurrentText(mat.profile.lower())
    geometry_fields = {key: NumberField() for key in ("rows", "columns", "pitch_mm")}
    for key, field in geometry_fields.items():
        value = getattr(mat, key)
        field.setText(f"{value:g}" if isinstance(value, int | float) else "")

    def enable_geometry() -> None:
        is_needed = not PROFILES[profile.currentText()].self_describing
        for field in geometry_fields.values():
            field.setEnabled(is_needed)
            field.setPlaceholderText("" if is_needed else "stated by the mat")

    def submit_choice() -> None:
        mat_values: dict[str, object] = {"port": port.address, "profile": profile.currentText()}
        for key, field in geometry_fields.items():
            if field.isEnabled() and field.value:
                mat_values[key] = field.value if key == "pitch_mm" else round(field.value)
        on_submit(DeviceChoice(mat_values, {"source": source.address}))

    enable_geometry()
    profile.currentTextChanged.connect(enable_geometry)
    labelled_geometry = dict(zip(("Rows", "Columns", "Pitch, mm"), geometry_fields.values(), strict=True))
    fields = {"Mat": port, "Protocol": profile, **labelled_geometry, "Camera": source}
    text = "Choose a device, or type its address. The choice is remembered."
    FormDialog(parent, "Devices", text, "Connect", fields, submit_choice)


def request_import_paths(parent: QWidget, on_success: Callable[[list[Path]], object]) -> None:
    dialog = QFileDialog(parent, "Import exports or recordings")
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    dialog.filesSelected.connect(lambda names: on_success([Path(name) for name in names]))
    open_file_dialog(dialog, lambda _: None)


class _CheckList[T](QListWidget):
    def __init__(self) -> None:
        super().__init__()
        self._values: list[T] = []
        self.setFixedHeight(190)
        self.setSpacing(2)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    @property
    def checked_values(self) -> list[T]:
        checked = Qt.CheckState.Checked
        return [value for row, value in enumerate(self._values) if self.item(row).checkState() is checked]

    def add_value(self, value: T, text: str, *, is_checked: bool) -> None:
        self._values.append(value)
        QListWidgetItem(text, self).setCheckState(
            Qt.CheckState.Checked if is_checked else Qt.CheckState.Unchecked
        )


class _DeviceField(QComboBox):
    """Lists devices as "address  ·  description", and accepts any typed address."""

    def __init__(self, descriptions: Mapping[str, str], address: str | int | None) -> None:
        super().__init__(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.addItems(
            [_NO_DEVICE, *(theme.ITEM_SEPARATOR.join(filter(None, item)) for item in descriptions.items())]
        )
        self.setCurrentText(_NO_DEVICE if address is None else str(address))

    @property
    def address(self) -> str | None:
        text = self.currentText().partition(theme.ITEM_SEPARATOR)[0].strip()
        return None if text.lower() in ("", _NO_DEVICE) else text


def _create_notes_field(text: str) -> QPlainTextEdit:
    field = QPlainTextEdit(text, tabChangesFocus=True)
    field.setFixedHeight(84)
    return field


def _parse_date(text: str) -> datetime.date:
    try:
        return datetime.datetime.strptime(text.strip(), "%Y-%m-%d").date()
    except ValueError:
        raise InputError(
            f"{text.strip()[:20]!r} is not a date. Write year, month and day: 1980-05-17."
        ) from None
