// Generated from fpga/registers/shell.yaml by `make reference`.
`default_nettype none

module nf_shell_registers #(parameter WIDTH = 0, parameter REGIONS = 0, parameter CHAINS = 0, parameter PATHS_DEPTH = 0) (
    input  wire clk,
    input  wire rst,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire reg_write,
    input  wire reg_read,
    output reg  [31:0] reg_rdata,
    output reg  reg_done,
    output reg  [31:0] scratch,
    input  wire [47:0] now,
    output reg  event_read,
    input  wire [287:0] event_rdata,
    input  wire event_done
);
    reg [15:0] address;
    reg [31:0] data;
    reg [287:0] buffer = 0;
    reg writing, reading, is_read, waiting, answering;
    reg at_identity;
    reg at_width;
    reg at_regions;
    reg at_chains;
    reg at_paths_depth;
    reg at_scratch, scratch_commit;
    reg at_now;
    reg at_event;

    wire [3:0] word = address[3:0] & (({4{at_now}} & 4'd1) | ({4{at_event}} & 4'd15));
    wire readable = at_identity || at_width || at_regions || at_chains || at_paths_depth || at_scratch || at_now || at_event;
    wire unused = &{address, waiting, is_read};

    always @(posedge clk) begin
        {writing, reading} <= {reg_write, reg_read};
        if (reg_write || reg_read) begin
            {address, data, is_read} <= {reg_addr, reg_wdata, reg_read};
            at_identity <= reg_addr[15:0] == 16'd0;
            at_width <= reg_addr[15:0] == 16'd1;
            at_regions <= reg_addr[15:0] == 16'd2;
            at_chains <= reg_addr[15:0] == 16'd3;
            at_paths_depth <= reg_addr[15:0] == 16'd4;
            at_scratch <= reg_addr[15:0] == 16'd5;
            at_now <= reg_addr[15:1] == 15'd3;
            at_event <= reg_addr[15:4] == 12'd1;
        end
        answering <= writing || reading;
        reg_done <= answering;
        if (answering) reg_rdata <= readable && word < 9 ? buffer[word * 32 +: 32] : 32'd0;
        if (writing && word == 0) buffer[31:0] <= data;
        if (writing && word == 1) buffer[63:32] <= data;
        if (writing && word == 2) buffer[95:64] <= data;
        if (writing && word == 3) buffer[127:96] <= data;
        if (writing && word == 4) buffer[159:128] <= data;
        if (writing && word == 5) buffer[191:160] <= data;
        if (writing && word == 6) buffer[223:192] <= data;
        if (writing && word == 7) buffer[255:224] <= data;
        if (writing && word == 8) buffer[287:256] <= data;

        if (reading && at_identity) buffer[31:0] <= 32'h8db10d24;

        if (reading && at_width) buffer[31:0] <= WIDTH;

        if (reading && at_regions) buffer[31:0] <= REGIONS;

        if (reading && at_chains) buffer[31:0] <= CHAINS;

        if (reading && at_paths_depth) buffer[31:0] <= PATHS_DEPTH;

        if (reading && at_scratch) buffer[31:0] <= scratch;
        scratch_commit <= writing && at_scratch;
        if (scratch_commit) scratch <= buffer[31:0];

        if (reading && at_now && word == 0) buffer[63:0] <= {16'd0, now};

        event_read <= 1'b0;
        if (reading && at_event && word == 0) {event_read, waiting, answering} <= 3'b110;
        if (waiting && at_event && event_done) {waiting, answering} <= 2'b01;
        if (waiting && at_event && is_read) buffer[287:0] <= event_rdata;

        if (rst) begin
            writing <= 1'b0;
            reading <= 1'b0;
            waiting <= 1'b0;
            answering <= 1'b0;
            reg_done <= 1'b0;
            scratch_commit <= 1'b0;
            event_read <= 1'b0;
            reg_rdata <= 32'd0;
            scratch <= 32'd0;
        end
    end
endmodule

`default_nettype wire
