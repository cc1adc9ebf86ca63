"""Dialogs for the operator. None blocks the event loop: each passes its result to a callback."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QComboBox, QDialog, QFileDialog, QFormLayout, QLineEdit, QMessageBox, QWidget

from footfall.daemon.definitions.launch import ReplayOptions
from footfall.daemon.gallery.names import MAX_NAME_LENGTH
from footfall.drivers.readers.hints import UNITS
from footfall.ui.monitor.views.widgets import LayoutItem, PlainLabel, create_button, create_column, create_row

_WIDTH_PX = 480
_REPORT_TYPE_BY_SUFFIX = {".html": "Web page", ".pdf": "PDF document"}
_DESCRIPTION_BY_SHORTCUT = {
    "Ctrl+1, 2, 3": "Live, History, People",
    "Ctrl+E": "Enrol",
    "Ctrl+R": "Record, or stop",
    "Ctrl+O": "Open a file",
    "Ctrl+L": "Back to live",
    "F11": "Full screen",
    "Ctrl+Q": "Close the window",
    "Space": "Play or pause",
    "←  →": "A second back or on",
    ",  .": "A frame back or on",
    "[  ]": "The step, walk or fault before, or after",
    "Home  End": "The start or the end",
    "−  +": "Slower or faster",
    "L": "Loop",
}


class PromptDialog(QDialog):
    """A heading, a text and input `fields`, above a Cancel button and a button labelled `confirm_label`."""

    def __init__(
        self,
        parent: QWidget,
        heading: str,
        text: str,
        confirm_label: str,
        fields: Sequence[LayoutItem] = (),
        *,
        destructive: bool = False,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("footfall")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.confirm_button = create_button(
            confirm_label, self.accept, style_name="danger" if destructive else "primary"
        )
        self.cancel_button = create_button("Cancel", self.reject)
        (self.cancel_button if destructive else self.confirm_button).setDefault(True)
        labels = PlainLabel(heading, "heading", wrap=True), PlainLabel(text, "muted", wrap=True)
        layout = create_column(
            *labels, *fields, create_row(None, self.cancel_button, self.confirm_button), spacing_px=12
        )
        layout.setContentsMargins(20, 18, 20, 18)
        self.setLayout(layout)
        self._layout = layout
        self.ensurePolished()
        self.fit_height()

    def fit_height(self) -> None:
        self.setFixedSize(_WIDTH_PX, self._layout.totalHeightForWidth(_WIDTH_PX))


def request_name(
    parent: QWidget,
    heading: str,
    text: str,
    confirm_label: str,
    on_success: Callable[[str], object],
    *,
    name: str = "",
) -> None:
    field = QLineEdit(name, placeholderText="Name", maxLength=MAX_NAME_LENGTH)
    field.selectAll()
    dialog = PromptDialog(parent, heading, text, confirm_label, [field])
    dialog.confirm_button.setEnabled(bool(name))
    field.textChanged.connect(lambda field_text: dialog.confirm_button.setEnabled(bool(field_text.strip())))
    dialog.accepted.connect(lambda: on_success(field.text().strip()))
    dialog.open()
    field.setFocus()


def request_person(
    parent: QWidget,
    heading: str,
    text: str,
    confirm_label: str,
    names: Sequence[str],
    on_success: Callable[[str], object],
) -> None:
    """Prompt for one of `names`. Nothing is preselected, and only an exact match can be confirmed."""
    field = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
    field.addItems(names)
    field.setCurrentIndex(-1)
    dialog = PromptDialog(parent, heading, text, confirm_label, [field])
    dialog.confirm_button.setEnabled(False)
    field.currentTextChanged.connect(lambda field_text: dialog.confirm_button.setEnabled(field_text in names))
    dialog.accepted.connect(lambda: on_success(field.currentText()))
    dialog.open()
    field.setFocus()


def request_confirmation(
    parent: QWidget, heading: str, text: str, confirm_label: str, on_success: Callable[[], object]
) -> None:
    """Confirm a destructive action. Cancel is the default button, so Enter does not confirm."""
    dialog = PromptDialog(parent, heading, text, confirm_label, destructive=True)
    dialog.accepted.connect(on_success)
    dialog.open()


def request_input_file(parent: QWidget, directory: str, on_success: Callable[[Path], object]) -> None:
    dialog = QFileDialog(parent, "Open a recording or an export", directory)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    open_file_dialog(dialog, on_success)


def request_report_path(parent: QWidget, default_name: str, on_success: Callable[[Path], object]) -> None:
    """Prompt for a file of the type that the suffix of `default_name` gives: `.html` or `.pdf`."""
    suffix = Path(default_name).suffix
    dialog = QFileDialog(parent, "Save the report", filter=f"{_REPORT_TYPE_BY_SUFFIX[suffix]} (*{suffix})")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix)
    dialog.selectFile(default_name)
    open_file_dialog(dialog, on_success)


def open_file_dialog(dialog: QFileDialog, on_success: Callable[[Path], object]) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda selected_path: on_success(Path(selected_path)))
    dialog.resize(820, 520)
    dialog.open()


def request_missing_hints(
    parent: QWidget, replay: ReplayOptions, error_message: str, on_success: Callable[[ReplayOptions], object]
) -> bool:
    """Prompt for the reader options that `error_message` names: --pitch, --unit or --rate.

    Returns False, without opening a dialog, if it names none of them.
    """
    row_pitch_field = NumberField()
    column_pitch_field = NumberField("the same")
    rate_field = NumberField()
    unit_field = QComboBox(placeholderText="Choose")
    unit_field.addItems(UNITS)
    fields: dict[str, dict[str, QWidget]] = {
        "--pitch": {
            "Pitch between rows, mm": row_pitch_field,
            "Pitch between columns, mm": column_pitch_field,
        },
        "--unit": {"Unit of the values": unit_field},
        "--rate": {"Frames a second": rate_field},
    }
    form = QFormLayout()
    for option, option_fields in fields.items():
        if option in error_message:
            for label, field in option_fields.items():
                form.addRow(label, field)
    if not form.rowCount():
        return False

    def apply_hints() -> ReplayOptions:
        pitch_mm = replay.pitch_mm
        if row_pitch_mm := row_pitch_field.value:
            pitch_mm = row_pitch_mm, column_pitch_field.value or row_pitch_mm
        pressure_unit = unit_field.currentText() or replay.unit
        rate_hz = rate_field.value or replay.rate_hz
        return replace(replay, pitch_mm=pitch_mm, unit=pressure_unit, rate_hz=rate_hz)

    dialog = PromptDialog(parent, "This file needs a few details", error_message, "Open", [form])
    dialog.accepted.connect(lambda: on_success(apply_hints()))
    dialog.open()
    return True


class NumberField(QLineEdit):
    """A line edit for a non-negative number with a decimal point or a decimal comma."""

    def __init__(self, placeholder: str = "") -> None:
        super().__init__(placeholderText=placeholder)
        self.setValidator(QRegularExpressionValidator(r"[0-9]{1,5}([.,][0-9]{0,6})?", self))

    @property
    def value(self) -> float:
        return float(self.text().replace(",", ".")) if self.hasAcceptableInput() else 0.0


def show_startup_error(message: str) -> None:
    """Show `message` until it is dismissed, for a program that has neither a window nor a terminal."""
    QMessageBox(QMessageBox.Icon.Critical, "footfall", message, textFormat=Qt.TextFormat.PlainText).exec()


def show_shortcuts(parent: QWidget) -> None:
    form = QFormLayout(horizontalSpacing=24)
    for keys, description in _DESCRIPTION_BY_SHORTCUT.items():
        form.addRow(PlainLabel(keys, "title"), PlainLabel(description))
    dialog = PromptDialog(
        parent, "Keyboard shortcuts", "From Space down, they work while a file is open.", "Close", [form]
    )
    dialog.cancel_button.hide()
    dialog.open()
