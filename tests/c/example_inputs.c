// Writes what the examples fit on and serve as raw arrays, for the command to be given the same.

#include "fixture.h"

static void write_array(const char *path, const void *values, size_t count) {
    FILE *file = fopen(path, "wb");
    EXPECT(file && fwrite(values, 4, count, file) == count && fclose(file) == 0);
}

int main(void) {
    Rows *fit = draw_rows(FIT_SEED, FIT_ROWS), *request = draw_rows(REQUEST_SEED, REQUEST_ROWS);
    write_array("fit", fit->outputs, MEMBERS * FIT_ROWS * CLASSES);
    write_array("labels", fit->labels, FIT_ROWS);
    write_array("request", request->outputs, MEMBERS * REQUEST_ROWS * CLASSES);
    printf("members and classes: %d %d\n", MEMBERS, CLASSES);
    free(request);
    free(fit);
    return 0;
}
