"""The app. Only this package imports Textual and plotext."""
