"""`nisure generator`."""

from cyclopts import App

generator = App(name="generator", sort_key=4.5, help="Fit, sample and check a generative model of tagged maps.")
