"""The rules of earlier formats, kept so that their logs and batches open. Nothing new is written by them."""
