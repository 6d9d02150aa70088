# icefall's medium Zipformer, 66M parameters, is what the defaults describe.
