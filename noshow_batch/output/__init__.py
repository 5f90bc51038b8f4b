"""What people read: the sheet, the workbook, the report and the terminal."""
