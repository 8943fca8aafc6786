# The parent is base. The build context is deploy/images, so that the font helper is python-data's own file.
ARG PARENT_IMAGE
FROM ${PARENT_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends python3-pytest \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
# Wheels, because Debian's scipy brings a C++ compiler with it, and its IPython the type stubs of 200 packages.
# pip compiles the bytecode as it installs.
RUN python3 -m pip install --no-cache-dir --root-user-action=ignore --only-binary=:all: \
      numpy==2.5.5 pandas==3.1.2 matplotlib==3.11.2 scipy==1.18.1 pillow==13.0.0 openpyxl==3.1.5 ipython==9.19.1
COPY python-data/fumehood_fonts.py /tmp/
RUN MPLCONFIGDIR=/opt/matplotlib python3 -c 'import matplotlib.font_manager' && chmod -R a+rX /opt/matplotlib \
 && cd "$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')" && mv /tmp/fumehood_fonts.py . \
 && python3 -m compileall -q fumehood_fonts.py && echo 'import fumehood_fonts' >fumehood_fonts.pth
